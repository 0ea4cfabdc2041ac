import json
import re
import signal
import subprocess

from perpetuum.cli.views import HOST_BYTES
from tests.rig import until
from tests.rig.fixtures import mainly_on


def test_the_story_on_a_machine_with_no_identity_and_awkward_settings(desk):
    (desk.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n")
    desk.env |= {"PYTEST_ADDOPTS": "--no-such-option", "GIT_DIR": str(desk.repo / ".git")}
    for host in ("claude", "codex"):
        (desk.bin / host).unlink()
    before = {*desk.home.rglob("*"), *desk.repo.rglob("*")}
    said = desk.must("perpetuum", "demo", "--keep", project := desk.root / "my demo")
    assert "scripted" in said and len(said.encode()) < HOST_BYTES
    assert ({*desk.home.rglob("*"), *desk.repo.rglob("*")}, list(desk.tmp.iterdir())) == (before, [])

    desk.repo = project
    del desk.env["GIT_DIR"]
    lines = dict(re.findall(r"perpetuum (\d)/10  (.*)", said))
    assert [number for number, line in lines.items() if line.startswith("kept")] == list("14678")
    assert "test_empty_row" in lines["2"] and "set aside" in lines["3"] and "README" in lines["7"]
    assert "test_doubled_quotes fails as the owner left it" in lines["5"]
    status = json.loads(desk.must("perpetuum", "status", "--json"))
    assert (status["reason"], status["verified"], len(status["open_questions"])) == ("completed", True, 1)
    assert (project / ".perpetuum/demo/plan.md").read_text().count("[x]") == 4
    assert desk.must("git", "status", "--porcelain") == ""
    assert len(desk.must("git", "log", "--oneline", "--", "test_tinycsv.py").splitlines()) == 1
    assert "-def test_empty_row" in desk.must("perpetuum", "log", "3")


def test_a_folder_with_files_is_left_alone(desk):
    for target in (".", "README.md"):
        done = desk.run("perpetuum", "demo", "--keep", target)
        assert done.returncode == 2 and "not an empty folder" in done.stderr
    assert desk.must("git", "status", "--porcelain") == ""


def test_an_interrupted_demo_leaves_nothing(desk):
    with subprocess.Popen(["perpetuum", "demo"], cwd=desk.home, env=desk.env, stdout=subprocess.PIPE) as demo:
        assert any(b" kept " in line for line in demo.stdout)
        demo.send_signal(signal.SIGINT)
        demo.communicate()
    assert demo.returncode == 130
    assert until(lambda: not desk.processes()) and not list(desk.tmp.iterdir())


@mainly_on("claude")
def test_typed_in_a_host_it_shows_the_whole_story_with_no_model_call(desk, terminal, host):
    desk.install(host)
    session = terminal(host)
    session.say(f"{session.prefix}demo")
    session.wait_for("The project is gone", 180)
    assert "set aside" in session.history()
    assert not desk.model.requests
    assert not list(desk.tmp.glob("perpetuum-demo-*")) and not list(desk.home.glob(".local/state/perpetuum"))
