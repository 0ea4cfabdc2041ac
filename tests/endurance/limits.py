"""Each stated limit, passed by a little or by gigabytes, is refused in words under a cap on memory and CPU time."""

import json
import os
import resource
import signal
import sys
from contextlib import contextmanager

from perpetuum.consent import guard
from tests.endurance.github import Sender
from tests.endurance.ground import NAME, UNBRAKED, Forked
from tests.rig import until
from tests.rig.worker import block

MEMORY_CAP = 1024**3
CPU_CAP = 20
HUGE = 4 * 1024**3
JUNIT = """echo '<testsuite><testcase name="a"/></testsuite>' > j.xml"""
START = ("run", "Work", "--name", NAME, *UNBRAKED, "--agent-command")


def run(ground):
    # Every process from here on inherits the caps, and dies of them.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP, CPU_CAP))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    trials = [*_at_the_start(ground), *_while_steering(ground), *_in_a_turn(ground), *_of_the_webhook(ground)]
    for limit, process, said, words in trials:
        assert words in said, f"{limit}: {words!r} is not in {said[-1500:]!r}"
        assert process.status not in (70, -signal.SIGKILL, -signal.SIGXCPU), f"{limit}: {process.output[-1500:]}"
    cpu, slowest = max((each.usage.ru_utime + each.usage.ru_stime, limit) for limit, each, *_ in trials)
    memory, largest = max((each.usage.ru_maxrss, limit) for limit, each, *_ in trials)
    yield "refusals", len(trials)
    yield "most CPU", f"{cpu:.2f} s ({slowest})"
    yield "most memory", f"{memory * (1024 if sys.platform == 'linux' else 1) / 1e6:.0f} MB ({largest})"


def _refused(limit, words, repo, *arguments):
    process = repo.start(*arguments).wait()
    assert process.status in (1, 2), f"{limit}: status {process.status}: {process.output[-1500:]}"
    assert len(process.output) < 4000, f"{limit}: the refusal has {len(process.output):,} characters"
    return limit, process, process.output, words


@contextmanager
def _huge(path):
    """A sparse file, so it costs no disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.truncate(HUGE)
    yield path
    path.unlink()


def _at_the_start(ground):
    repo, agent = ground.repository(), ("--agent-command", "true")
    yield _refused("task", "1,000,000 bytes", repo, "run", "x" * 1_000_001, *agent)
    yield _refused("endless task file", "1,000,000 bytes", repo, "run", "--task-file", "/dev/zero", *agent)
    yield _refused("name", "60 letters", repo, "run", "Work", "--name", "x" * 100_000, *agent)
    yield _refused("--max-per-hour", "1,000", repo, "run", "Work", "--max-per-hour", 1001, *agent)
    yield _refused("--when", "1,048,576 bytes", repo, "tick", "Work", "--when", "yes", "--name", "poll", *agent)
    repo.perpetuum("cancel")
    for path, words, arguments in (
        ("task.md", "1,000,000 bytes", ("run", "--task-file", "task.md", *agent)),
        ("perpetuum.toml", "1,000,000 bytes", ("run", "Work", *agent)),
        ("perpetuum.d/recipes/mine.toml", "100,000 bytes", ("run", "--recipe", "mine", *agent)),
        ("perpetuum.d/prompts/rules.md", "100,000 bytes", ("run", "Work", *agent)),
        ("prd.md", "1,000,000 bytes", ("import", "prd.md")),
    ):
        with _huge(repo.root / path):
            yield _refused(path, words, repo, *arguments)
    (repo.root / "prd.md").write_text("".join(f"- [ ] Item {number}\n" for number in range(40_000)))
    yield _refused("imported items", "the limit is 500", repo, "import", "prd.md")


def _while_steering(ground):
    repo = ground.repository()
    (repo.root / "prd.md").write_text("".join(f"- [ ] Item {number}\n" for number in range(500)))
    repo.perpetuum("import", "prd.md", "--name", NAME)
    folder = repo.loop().owner_folder
    yield _refused("message", "the limit is 4,000", repo, "nudge", "x" * 10_000_000)
    yield _refused("answer", "the limit is 4,000", repo, "answer", "Q1", "x" * 4001)
    yield _refused("direction", "the limit is 500", repo, "nudge", "DIRECTION " + "x" * 501)
    yield _refused("title", "the limit is 1,000", repo, "nudge", "ADD " + "x" * 1001)
    yield _refused("open items", "500", repo, "nudge", "ADD One more")
    for verb, most, what in (("DIRECTION", 20, "directions"), ("NOTE", 200, "messages")):
        (folder / "inbox.md").write_text("## Pending\n" + "".join(f"- {verb} Number {n}\n" for n in range(most)))
        yield _refused(what, f"{most} {what}", repo, "nudge", f"{verb} One more")
    for name in ("plan.md", "inbox.md", "escalations.md"):
        with _huge(folder / name):
            process = repo.start("status").wait()
            yield name, process, " ".join(process.output.split()), "2,000,000"


def _in_a_turn(ground):
    grow = f"dd if=/dev/null bs=1 seek={HUGE} 2>/dev/null of="
    for limit, words, agent, options in (
        ("new file", "over 50 MB", f"{grow}dump; touch small", ()),
        ("agent's output", "1024 MB", f"{grow}/dev/stdout; sleep 60", ()),
        ("check's output", "1,024 MB", "touch a", ("--check", f"if [ -e a ]; then {grow}/dev/stdout; sleep 60; fi")),
        ("JUnit file", "over 50 MB", "touch a", ("--junit", "j.xml", "--check", f"{JUNIT}; [ ! -e a ] || {grow}j.xml")),
    ):
        repo = ground.repository()
        process = repo.start(*START, agent, "--max-iterations", 1, *options).wait()
        assert repo.sh("git ls-files dump j.xml") == ""
        yield limit, process, process.output + repo.perpetuum("log", 1), words

    payload = {"tool_name": "Bash", "tool_input": {"command": "rm -r " + "a " * 500_000}, "cwd": str(repo.root)}
    process = Forked(lambda: guard.main(None, repo.loop().folder), json.dumps(payload)).wait()
    assert '"deny"' in process.output
    yield "guarded command", process, process.output, "1,000,000 characters"

    if ground.full:
        repo, asks = ground.repository(), f'echo "{block(question="Is it $(echo $$ | cksum)?")}"'
        process = repo.start(*START, asks, "--stall-after", 0, "--max-iterations", 102).wait()
        assert len(repo.status()["open_questions"]) == 100
        yield "questions", process, (repo.loop().evidence("102") / "brief.md").read_text(), "100 questions are open"


def _of_the_webhook(ground):
    repo, sender = ground.repository(), Sender()
    runner = repo.start(*START, "touch ~/busy; sleep 600", "--webhook", sender.port)
    assert until(lambda: sender.listens() and sender.send("first", "{}") == 202, 120)
    assert until((ground.root / "home/busy").exists, 120)
    too_large = sender.send("large", "", **{"Content-Length": str(HUGE)})
    statuses = [sender.send(str(number), "x" * 1024**2 if number < 3 else "{}") for number in range(110)]
    os.kill(runner.pid, signal.SIGTERM)
    assert runner.wait().status == 130, runner.output
    assert statuses == sorted(statuses) and statuses.count(202) in (99, 100), statuses
    yield "webhook's body", runner, str(too_large), "413"
    yield "webhook's queue", runner, str(statuses[-1]), "429"
