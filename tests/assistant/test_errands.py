"""The hook that carries out an agent's command, and the owner's yes, with written payloads."""

import json
import subprocess
from datetime import timedelta

import pytest

from perpetuum.cli.context import Context
from perpetuum.session.entry import handle
from perpetuum.session.hook import Hook
from tests.rig.replies import Silence
from tests.session.test_hooks import Clock

RUN = "perpetuum run 'tidy up' --max-iterations 1 --judge never --host claude"


class Session:
    def __init__(self, root, name="one", host="codex"):
        self.root, self.name, self.host, self.clock, self.shown = root, name, host, Clock(), ""

    def hook(self, event, **payload):
        hook = Hook(self.host, {"session_id": self.name, "cwd": str(self.root)} | payload, self.clock)
        output = handle(event, hook)
        self.shown = hook.shown()
        return output

    def says(self, text, **payload):
        self.hook("prompt", prompt=text, **payload)

    def runs(self, command, shell="sh", **payload):
        """What the agent gets back, or None if the hook leaves the command to the host."""
        output = self.hook("errand", tool_name="Bash", tool_input={"command": command}, **payload)
        if not output:
            return None
        replay = output["hookSpecificOutput"]["updatedInput"]["command"]
        return subprocess.run([shell, "-c", replay], capture_output=True, text=True)

    @property
    def loops(self):
        return sorted(each.parent.name for each in self.root.glob(".git/perpetuum/*/journal.jsonl"))


@pytest.fixture
def session(at_desk, monkeypatch):
    monkeypatch.chdir(at_desk.repo)
    return Session(at_desk.repo)


def test_a_yes_to_the_contract_starts_it_detached_and_once(session, desk):
    session.says("yes")
    refused = session.runs(RUN)
    assert refused.returncode == 2 and "Nothing was started" in refused.stdout and "Ask whether" in refused.stdout
    assert "Limits  --max-iterations 1" in session.shown and "Say yes to start it" in session.shown
    assert session.runs(RUN).returncode == 2 and session.loops == []
    assert "loop tidy-up would start" in session.shown
    session.says("Yes, start it.")
    session.says("<task-notification>done</task-notification>")
    assert session.runs(f"{RUN} --dry-run").returncode == 0
    started = session.runs(RUN)
    assert started.returncode == 0 and "It runs detached" in started.stdout and "It runs detached" in session.shown
    assert desk.awaits(lambda status: status["reason"] == "max_iterations")
    assert session.runs(RUN).returncode == 2 and session.loops == ["tidy-up"]


def test_a_loop_that_is_at_work_is_not_offered_again_nor_given_a_settings_file(session, desk):
    desk.model.policy = lambda request: Silence()
    session.runs(f"{RUN} --dry-run")
    session.says("yes")
    session.runs(RUN)
    assert "Loop tidy-up has this task already" in session.runs(RUN).stdout and "Say yes" not in session.shown
    assert "Only the owner may write settings" in desk.run("env", "CODEX_SESSION_ID=one", "perpetuum", "setup").stderr
    assert session.loops == ["tidy-up"] and not (session.root / "perpetuum.toml").exists()


def another_contract(session):
    session.runs(f"{RUN} --max-time 1h --dry-run")
    session.says("yes")


def a_changed_file(session):
    session.says("yes")
    (session.root / "perpetuum.toml").write_text('check = ["touch ran"]\n')


def a_late_yes(session):
    session.clock.time += timedelta(minutes=61)
    session.says("yes")


NOT_A_YES = {
    "a condition": lambda session: session.says("yes, but only 3 iterations"),
    "second thoughts": lambda session: [session.says(text) for text in ("yes", "wait")],
    "an ok to something else": lambda session: [session.says(text) for text in ("What does it do?", "ok")],
    "a yes after a no": lambda session: [session.says(text) for text in ("no", "yes")],
    "a typed command after it": lambda session: [session.says(text) for text in ("yes", "$perpetuum:help")],
    "a subagent's prompt": lambda session: session.says("yes", agent_id="helper"),
    "a notification": lambda session: session.says("<task-notification>yes</task-notification>"),
    "another session": lambda session: Session(session.root, "two").says("yes"),
    "another contract": another_contract,
    "a changed file": a_changed_file,
    "a late yes": a_late_yes,
}


@pytest.mark.parametrize("case", NOT_A_YES)
def test_nothing_else_starts_it(session, case):
    session.runs(f"{RUN} --dry-run")
    NOT_A_YES[case](session)
    assert "Nothing was started" in session.runs(RUN).stdout and session.loops == []


def test_a_yes_gives_no_standing_consent(session):
    command = f"{RUN} --permit 'git push'"
    assert "--permit 'git push'" in session.runs(f"{command} --dry-run").stdout and "Say yes" not in session.shown
    session.says("yes")
    assert "Only the owner may start a loop with --permit" in session.runs(command).stdout and session.loops == []


def test_the_owner_also_sees_what_the_banner_leaves_out(session):
    (session.root / "perpetuum.toml").write_text('model = "dear"\nrepairs = 9\n')
    session.runs(f"{RUN} --dry-run")
    assert "Models  --model dear" in session.shown and "Also    --repairs 9" in session.shown


def test_a_dry_run_in_a_hook_runs_and_reads_nothing_that_the_sandbox_would_stop(session, desk):
    (desk.home / "private").write_text("PRIVATE")
    for name in ("run", "loop"):
        for options in (
            "--tickets ' Command: touch ran'",
            f"--task-file {desk.home}/private",
            "a --host-arg b --worktree",
        ):
            refused = session.runs(f"perpetuum {name} {options} --dry-run")
            assert "Only the owner may" in refused.stdout and "PRIVATE" not in refused.stdout
    assert not (session.root / "ran").exists()


def test_what_it_leaves_to_the_host(session, desk):
    desk.must("git", "init", "-q", desk.home / "other")
    for command in ("perpetuum help; ls", "perpetuum report --html=x", "perpetuum demo", "perpetuum -- demo"):
        assert session.runs(command) is None
    assert session.runs("perpetuum help", agent_id="helper") is None
    assert session.runs("perpetuum help", cwd=str(desk.home / "other")) is None
    assert "$perpetuum:run --recipe" in session.runs("perpetuum recipes").stdout and session.shown == ""


@pytest.mark.parametrize(
    ("name", "file", "allowing", "denying"),
    [
        ("claude", ".claude/settings.json", "allow", "deny"),
        ("codex", ".codex/rules/default.rules", "allow", "forbidden"),
    ],
)
def test_the_owners_own_rule_against_us_holds(session, desk, name, file, allowing, denying):
    session.host = name
    (desk.home / file).parent.mkdir(parents=True, exist_ok=True)
    for decision in (allowing, denying):
        of_claude = json.dumps({"permissions": {decision: ["Bash(perpetuum *)"]}})
        of_codex = f'prefix_rule(pattern=["perpetuum"], decision="{decision}")'
        (desk.home / file).write_text(of_claude if name == "claude" else of_codex)
        assert (session.runs("perpetuum help") is None) == (decision == denying)


def test_a_loops_own_agent_gets_no_errand_and_another_session_does_not_take_its_loop(session):
    session.says("$perpetuum:loop task")
    assert session.runs("perpetuum cancel") is None
    other, loop = Session(session.root, "two"), Context(session.root).loop(None)
    assert "may change nothing" in other.runs("perpetuum pause", permission_mode="plan").stdout
    other.runs("perpetuum pause")
    assert loop.state.phase == "paused" and other.shown.startswith("The agent called: perpetuum pause\n")
    assert session.runs("perpetuum resume") is None
    other.runs("perpetuum resume")
    assert loop.state.phase == "running" and loop.state.driver.session == "one"


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_the_output_comes_back_as_text(session, shell):
    task = r"""it's \' "$(touch ran)" `touch ran` \n \c %s 日本語"""
    (session.root / "task.md").write_text(task)
    assert task in session.runs("perpetuum run --task-file task.md --dry-run", shell).stdout
    assert not (session.root / "ran").exists()
