"""`board --web` in each real host: the owner gets a link, and the model gets nothing."""

import json
import re

import psutil

from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.board.machine import Known, Served, serving
from tests.rig import Say, Shell
from tests.rig.fixtures import mainly_on
from tests.rig.worker import Step, progress
from tests.session.conftest import Owner
from tests.session.test_interactive import Held, queue

LINK = r"http://127\.0\.0\.1:\d+/([\w-]{32})/"


def opened(screen, *earlier):
    """The board whose link has come on the screen, with its ticket and its secret."""
    new = LINK.replace("(", "".join(f"(?!{each})" for each in earlier) + "(")
    link = re.search(new, screen.wait_for(new))
    status, _, headers = Served.request(link[0])
    assert status == 303
    address = link[0].replace(f"/{link[1]}/", headers["Location"])
    assert Served.request(link[0])[0] == 403
    return Served(address, 0), link[1], address.split("/")[3]


def boards(desk):
    found = []
    for process in desk.processes():
        try:
            found += [process] * ("--web" in process.cmdline())
        except psutil.NoSuchProcess:
            continue
    return found


def test_the_link_reaches_the_owner_alone_and_its_board_steers_the_sessions_loop(desk, host, terminal):
    owner, second = Owner(desk, host), Held()
    fourth = Held(lambda number: Step("env > environment.txt; cat environment.txt; ps -eo args"))
    fifth = Held(progress)
    worker, screen, sent = owner.script({2: second, 4: fourth, 5: fifth}), terminal(host), []
    desk.model.policy = lambda request: sent.append(json.dumps(request.body)) or worker(request)
    screen.say(f"{owner.prefix}board --web")
    board, *first = opened(screen)
    screen.say(f"{owner.prefix}loop task --max-iterations 50")
    second.wait()
    queue(owner, screen, "board --web --read-only")
    second.released.set()
    fourth.wait()
    reader, *later = opened(screen, *first)

    known = Known(Loop(Place.around(desk.repo), "task", SystemClock()))
    nudge = board.form(known, "Nudge", text="mind the lexer")
    assert reader.send(known, nudge)[0] == 403
    assert board.send(known, nudge)[0] == 200
    fourth.released.set()
    fifth.wait()
    assert board.send(known, board.form(known, "Cancel", action="cancel"))[0] == 200
    fifth.released.set()
    owner.awaits(reason="cancelled")

    conversation = "".join(sent)
    assert "mind the lexer" in conversation and "HOME=" in conversation
    assert not [each for each in (*first, *later) if each in conversation]
    servers = boards(desk)
    assert len(servers) == 2
    visible = str([(each.cmdline(), each.environ()) for each in servers]).encode() + contents(desk.repo)
    assert not [each for each in (*first, *later) if each.encode() in visible]
    # A host keeps what it showed, which is a ticket that has been used.
    transcripts = b"".join(path.read_bytes() for path in desk.transcripts(host))
    assert not [each for each in (first[1], later[1]) if each.encode() in transcripts]


def contents(folder):
    found = b""
    for path in folder.rglob("*"):
        try:
            found += path.read_bytes()
        except (FileNotFoundError, IsADirectoryError):  # The loop is still letting go.
            continue
    return found


def test_an_agent_gets_no_board_by_itself_by_a_script_or_as_a_worker(desk, host):
    owner, results = Owner(desk, host), []
    owner.commit({"serve.sh": "cd /\ntimeout 20 perpetuum board --web\ntrue\n"})
    calls = [Shell("perpetuum board --web"), Shell("sh serve.sh")]

    def assistant(request):
        results.extend([request.fresh] * request.after_tool)
        return calls.pop(0) if calls else Say("It was refused.")

    desk.model.policy = assistant
    desk.prompt(host, "Open the web board")
    assert "Only the owner may open the web board" in results[0] and f"{owner.prefix}board --web" in results[0]
    assert "whose model would see the board's address" in results[1]

    worker = owner.script({1: Step("sh serve.sh")})
    owner.types("loop task --max-iterations 1")
    assert "comes from inside loop task" in worker.results[0]
    assert not re.search(LINK, str([results, worker.results])) and not boards(desk)


@mainly_on("codex")
def test_a_loop_whose_session_is_gone_goes_on_with_a_runner_that_has_no_secret(desk, host):
    owner, sent = Owner(desk, host), []
    worker = owner.script({2: Step("env; ps -eo args; echo 2 > step2.txt")})
    desk.model.policy = lambda request: sent.append(json.dumps(request.body)) or worker(request)
    if host == "claude":
        owner.commit({"perpetuum.toml": 'allow = ["Bash"]\n'})
    owner.types("loop task --max-iterations 1 --judge never")
    known = Known(Loop(Place.around(desk.repo), "task", SystemClock()))
    with serving(desk.home, cwd=desk.repo, **desk.env) as board:
        status, said = board.send(known, board.form(known, "Start again with a runner", max_iterations="2"))
        assert status == 200, said
        owner.awaits(reason="max_iterations", kept=2)
    assert known.loop.state.driver.kind == "runner"
    assert "PERPETUUM_ROLE=worker" in "".join(sent) and board.address.split("/")[3] not in "".join(sent)
