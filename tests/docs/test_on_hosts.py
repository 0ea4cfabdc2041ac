"""The examples that need Claude Code or Codex, typed into the real programs."""

import json

import pytest

from tests.docs.pages import block as example
from tests.docs.pages import blocks, line
from tests.modes.test_on_hosts import judged
from tests.parallel.test_on_hosts import item_of
from tests.rig import Say, Shell, Tool, until
from tests.rig.github import standing_in
from tests.rig.toolchains import temporal_program
from tests.rig.worker import Step, Worker, block

CURE = Step("touch cure", block("COMPLETE", "Cure it"))


def status(desk):
    return json.loads(desk.must("perpetuum", "status", "--json"))


def assert_cured(desk):
    assert (status(desk)["reason"], status(desk)["verified"]) == ("completed", True)
    assert desk.must("git", "log", "-1", "--format=%s").strip() == "Cure it"


def test_the_readme_from_installing_to_a_verified_commit(red_desk, host):
    desk, install = red_desk, line("README.md", f"{host} plugin marketplace add")
    desk.must("sh", "-c", f'cd "$0" && {install}', desk.plugin())
    typed = line("README.md", "/perpetuum:loop")
    assert typed == line("sessions.md", "/perpetuum:loop")
    desk.model.policy = Worker({1: CURE})
    desk.prompt(host, typed if host == "claude" else typed.replace("/", "$", 1), timeout=300)
    assert_cured(desk)


@pytest.mark.parametrize(
    ("page", "words"), [("README.md", "--sandbox --max-iterations"), ("unattended.md", "--max-cost 20")]
)
def test_a_run(srt_folder, red_desk, page, words):
    red_desk.env["PATH"] += f":{srt_folder}"
    red_desk.model.policy = Worker({1: CURE})
    red_desk.must("sh", "-c", line(page, words), timeout=300)
    assert red_desk.awaits(lambda now: now["state"] == "ended", 300)
    assert_cured(red_desk)


def test_the_readmes_backlog(red_desk, tmp_path):
    desk = red_desk
    desk.model.policy = judged(lambda request: Say(CURE.message) if request.after_tool else Shell(CURE.action))
    with standing_in(tmp_path) as hub:
        desk.must("git", "remote", "add", "origin", hub.remote)
        desk.must("git", "push", "-q", hub.remote_with_password, "main")
        desk.env |= hub.env
        ticket = hub.issue("Cure it")
        desk.must("sh", "-c", line("README.md", "--tickets github:agent"), timeout=300)
        (pull,) = hub.pulls()
    assert pull.draft and f"Closes #{ticket}" in pull.body and status(desk)["verified"]


@pytest.fixture(scope="session")
def temporal_folder():
    return temporal_program().parent


@pytest.mark.long
def test_from_nothing_to_a_fleet_of_two(temporal_folder, red_desk):
    desk, server, first, second, rest = red_desk, *blocks("fleet.md")[:4]
    desk.env["PATH"] += f":{temporal_folder}"
    desk.must("sh", "-c", "touch cure && git add cure && git commit -qm Cure")

    def write_a_file(request):
        file = {"file_path": item_of(request), "content": "New\n"}
        return Say(CURE.message) if request.after_tool else Tool("Write", file)

    desk.model.policy = judged(write_a_file)
    for terminal in (f"cd; {server}", first, second):
        desk.must("sh", "-c", f"({terminal}) >> ~/screens 2>&1 &")
        if terminal == first:
            assert until(lambda: "one serves" in (desk.home / "screens").read_text(), 60)
    assert until(lambda: (desk.home / "screens").read_text().count("Waiting for jobs") == 2, 90)
    assert "within 90 seconds: one, two" in desk.must("sh", "-c", rest, timeout=300)
    assert ([each["status"] for each in status(desk)["plan"]], status(desk)["verified"]) == (["done", "done"], True)


def test_the_status_block_is_the_one_that_the_agent_is_taught(desk):
    brief = desk.must("perpetuum", "run", "Do it", "--check", "true", "--dry-run")
    for shown in example("sessions.md", "---PERPETUUM_STATUS---").splitlines():
        assert shown.partition(":")[0] in brief


def test_consent_once_and_standing(desk):
    desk.must("sh", "-c", "git init -q --bare ../origin && git remote add origin ../origin && git branch fix/one")
    (desk.repo / "perpetuum.toml").write_text(example("trust.md", "permit ="))
    pushes = ("fix/one", "main:a", "main:b", "main")
    desk.model.policy = Worker({n: Step(f"git push origin {what}") for n, what in enumerate((*pushes, "main"), 1)})

    def pushed_after(iterations, *task):
        options = ("--allow", "Bash", "--judge", "never", "--stall-after", "0", "--max-iterations", iterations)
        assert desk.run("perpetuum", "run", *task, *options, timeout=400).returncode == 3
        return desk.must("git", "-C", "../origin", "branch", "--format=%(refname:short)").split()

    assert pushed_after("4", "Publish it") == ["fix/one"]
    desk.must("sh", "-c", line("trust.md", "perpetuum answer"))
    assert pushed_after("5") == ["fix/one", "main"]
