"""Ten issues on a real Gitea, through four workers: as pull requests, and as one branch."""

import json
import re
import shlex
import subprocess
import sys
import threading

import pytest

from tests.forges.conftest import on, only
from tests.modes.test_on_hosts import DONE, judged
from tests.rig import Say, Shell
from tests.rig.gitea import running_gitea
from tests.rig.toolchains import gitea_program

CHECK = f"{shlex.quote(sys.executable)} -B check.py"
FILES = {
    "check.py": 'import glob\nfor name in glob.glob("shop_*.py"):\n    __import__(name[:-3])\n',
    "shop_names.py": "NAMES = []\n",
}
WORK = {
    **{f"T{number}": f"echo 'VALUE = {number}' > shop_{number}.py" for number in (1, 7, 8, 9, 10)},
    "T2": "echo 'from shop_1 import VALUE' > shop_2.py",
    "T3": "echo 'NAMES = [3]' > shop_names.py",
    "T4": "echo 'NAMES = [4]' > shop_names.py",
    "T5": "true",
    "T6": "echo 'import no_such_module' > shop_6.py",
}
BOTH_NAMES = "echo 'NAMES = [3, 4]' > shop_names.py"
QUESTION = "Which currency?"
FINISHED = {"T1", "T2", "T3", "T4", "T7", "T8", "T9", "T10"}
SCRIPT = f"""
import subprocess, time
item = os.environ["PERPETUUM_ITEM"]
(outside / item).touch()
while item in ("T3", "T4") and not ((outside / "T3").exists() and (outside / "T4").exists()):
    time.sleep(0.02)
subprocess.run({BOTH_NAMES!r} if "conflict marker" in brief else {WORK!r}[item], shell=True)
report(*("BLOCKED", "Ask", {QUESTION!r}) if item == "T5" else ("COMPLETE", f"Do {{item}}"))
"""


def file_issues(hub):
    for number in range(1, 11):
        hub.issue(f"Part {number}", "Ask @colleague. Closes #6", blocked_by=[1] * (number == 2))


def arguments(pr):
    return "run", "--tickets", "gitea:agent", "--workers", "4", "--name", "night", "--check", CHECK, *["--pr"] * pr


def expect_outcome(hub, root, status, pr, scratch):
    states = {unit["id"]: unit["status"] for unit in status["plan"]}
    assert states == dict.fromkeys(FINISHED, "done") | {"T5": "pending", "T6": "failed"}
    assert (status["reason"], [each["question"] for each in status["open_questions"]]) == ("blocked", [QUESTION])

    def git(*words):
        return subprocess.check_output(["git", *words], cwd=root, text=True).split()

    tips = git("rev-list", "--walk-reflogs", "perpetuum/night")
    if pr:
        assert len(set(tips)) == 1
        tips = expect_pulls(hub)
    else:
        assert hub.pulls() == [] and git("show", "perpetuum/night:shop_names.py") == ["NAMES", "=", "[3,", "4]"]
        assert sorted(git("log", "--format=%(trailers:key=Perpetuum-Item,valueonly)", tips[0])) == sorted(FINISHED)
    for at, tip in enumerate(tips):
        (copy := scratch / f"tip-{at}").mkdir()
        subprocess.run(
            f"git -C {shlex.quote(str(root))} archive {tip} | tar x && {CHECK}", shell=True, cwd=copy, check=True
        )


def expect_pulls(hub):
    found = {pull.branch.removeprefix("perpetuum/night."): pull for pull in hub.pulls()}
    assert set(found) == FINISHED and len(hub.pulls()) == len(FINISHED)
    for item, pull in found.items():
        assert (pull.draft, pull.title) == (True, f"Part {item[1:]}")
        assert pull.base == (found["T1"].branch if item == "T2" else "main")
        assert re.findall(r"(?i)closes \\?#(\d+)", pull.body) == [item[1:]] and "confirmed in a clean copy" in pull.body
        assert len(on(hub, "rev-list", f"{pull.base}..{pull.branch}").split()) == 1
        other = {"T3": "T4", "T4": "T3"}.get(item)
        assert re.findall(r"conflicts with #(\d+)", pull.body) == ([str(found[other].number)] if other else [])
    return [on(hub, "rev-parse", pull.branch) for pull in found.values()]


@only("gitea")
@pytest.mark.parametrize("pr", [True, pytest.param(False, marks=pytest.mark.long)])
def test_with_a_scripted_agent(hub, project, tmp_path, pr):
    project.commit(FILES)
    project.git("push", "-q", hub.remote_with_password, "main")
    file_issues(hub)
    project.perpetuum(*arguments(pr), "--judge", "never", *project.agent(SCRIPT), exits=5)
    expect_outcome(hub, project.root, project.status, pr, tmp_path)


@pytest.fixture(scope="session")
def gitea_is_installed():
    """Before the test loses the network."""
    gitea_program()


@pytest.mark.long
@pytest.mark.parametrize("pr", [True, False])
def test_on_a_real_host(gitea_is_installed, host, desk, model, tmp_path, pr):
    begun = {"T3": threading.Event(), "T4": threading.Event()}

    def policy(request):
        item = re.search(r"Work only on (T\d+)", request.text)[1]
        if item in begun:
            begun[item].set()
            assert all(each.wait(200) for each in begun.values())
        if item == "T5":
            return Say(DONE.format(f"Ask\nQUESTION: {QUESTION}").replace("COMPLETE", "BLOCKED"))
        line = BOTH_NAMES if "conflict marker" in request.text else WORK[item]
        return Say(DONE.format(f"Do {item}")) if request.after_tool else Shell(line)

    model.policy = judged(policy)
    (folder := tmp_path / "gitea").mkdir()
    with running_gitea(folder) as server:
        file_issues(hub := server.repository())
        for name, text in FILES.items():
            (desk.repo / name).write_text(text)
        desk.sh(f"git add -A; git commit -qm Shop; git remote add origin {hub.remote}")
        desk.must("git", "push", "-q", hub.remote_with_password, "main")
        desk.env |= hub.env
        allow = ("--allow", "Bash") if host == "claude" else ()
        done = desk.run("perpetuum", *arguments(pr), "--host", host, *allow, timeout=500)
        assert done.returncode == 5, done.stdout + done.stderr
        expect_outcome(hub, desk.repo, json.loads(desk.must("perpetuum", "status", "--json")), pr, tmp_path)


@pytest.mark.long
def test_pr_typed_in_a_host_needs_no_model(gitea_is_installed, host, desk, model, terminal, tmp_path):
    with running_gitea(tmp_path) as server:
        hub = server.repository()
        desk.must("git", "remote", "add", "origin", hub.remote)
        desk.must("git", "push", "-q", hub.remote_with_password, "main")
        agent = f"echo a > a; printf %s {shlex.quote(DONE.format('Write a'))}"
        desk.must("perpetuum", "run", "Write a", "--judge", "never", "--agent-command", agent)
        desk.env |= hub.env
        desk.install(host)
        calls = []
        model.policy = lambda request: calls.append(request) or Say("Nothing.")
        screen = terminal(host)
        screen.say({"claude": "/perpetuum:pr", "codex": "$perpetuum:pr"}[host])
        screen.wait_for(rf"handed over: {server.url}/{hub.name}/pulls/1")
        assert [pull.title for pull in hub.pulls()] == ["Write a"] and calls == []
