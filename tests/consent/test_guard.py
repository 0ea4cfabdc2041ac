import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from perpetuum.consent import guard
from perpetuum.consent.actions import Action
from perpetuum.system.installation import guard_command


def call(command, cwd, tool="Bash"):
    return {"tool_name": tool, "tool_input": {"command": command}, "cwd": str(cwd)}


@pytest.fixture
def denial(monkeypatch, capsys):
    """Runs the guard with the given ruling in place of the loop's, and returns its reason to deny."""

    def run(payload, rule_on, host=None, folder=None):
        loop = SimpleNamespace(place=SimpleNamespace(root=Path(payload.get("cwd", ""))))
        decision = SimpleNamespace(rule_on=rule_on, runners_loop=lambda folder: loop)
        monkeypatch.setitem(sys.modules, "perpetuum.consent.decision", decision)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
        assert guard.main(host, folder) == 0
        if not (printed := capsys.readouterr().out):
            return None
        output = json.loads(printed)["hookSpecificOutput"]
        assert (output["hookEventName"], output["permissionDecision"]) == ("PreToolUse", "deny")
        return output["permissionDecisionReason"]

    return run


def test_a_risky_call_gets_the_loops_ruling(denial, tmp_path):
    payload, asked = call("ls && git push", tmp_path), []
    assert denial(payload, lambda *given: asked.append(given) or "Ask first.", folder=str(tmp_path)) == "Ask first."
    assert asked == [(payload, [Action("push", "git push", tmp_path)], tmp_path, tmp_path)]
    assert denial(payload, lambda *given: None) is None


def test_a_question_is_ruled_on_and_harmless_work_is_not(denial, tmp_path):
    assert denial(call("", tmp_path, "AskUserQuestion"), lambda *given: "Noted.") == "Noted."
    assert denial(call("echo git push", tmp_path), lambda *given: "No.") is None


def test_a_fault_denies(denial, tmp_path):
    assert "ZeroDivisionError" in denial(call("git push", tmp_path), lambda *given: 1 / 0)
    assert "longer than" in denial(call("git push " + "x" * 1_000_000, tmp_path), lambda *given: None)


def test_leaving_the_checkout_does_not_move_it(denial, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    assert denial(call("rm -rf build", "/usr/share"), lambda *given: "Held.", host="claude") == "Held."


def test_a_harmless_command_loads_nothing_heavy(tmp_path):
    python, *rest = guard_command(tmp_path)
    payload = json.dumps(call("git status && pytest -q", tmp_path))
    done = subprocess.run([python, "-Ximporttime", *rest], input=payload, text=True, capture_output=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.stdout == ""
    assert "perpetuum.consent.guard" in loaded
    assert not loaded & {"tree_sitter", "pydantic", "dataclasses"}


@pytest.mark.parametrize(
    ("command", "opens"),
    [
        *((each, True) for each in ("bash", "/bin/zsh -il", "cd x && exec sh", "env A=1 bash --noprofile --norc")),
        *((each, False) for each in ("bash x.sh", "cat x | sh", "bash --version", "which bash", "./test.sh", "ssh")),
    ],
)
def test_a_shell_that_waits_for_typing_is_ruled_on(denial, tmp_path, command, opens):
    assert bool(denial(call(command, tmp_path), lambda *given: "No.")) == opens


@pytest.mark.parametrize(
    ("given", "decision"),
    [
        ({"command": "make test\n"}, "allow"),
        ({"command": "make test install"}, None),
        ({"command": "make test", "dangerouslyDisableSandbox": True}, None),
        ({"command": "git push"}, "deny"),
    ],
)
def test_only_a_check_itself_is_allowed_and_consent_comes_first(tmp_path, given, decision):
    payload = json.dumps({"tool_name": "Bash", "tool_input": given, "cwd": str(tmp_path)})
    command = [*guard_command(tmp_path), "make test", "git push"]
    printed = subprocess.check_output(command, input=payload, text=True)
    assert (json.loads(printed)["hookSpecificOutput"]["permissionDecision"] if printed else None) == decision
