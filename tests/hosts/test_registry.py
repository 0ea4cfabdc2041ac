import subprocess
import sys

import pytest

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.phases import Driver
from perpetuum.core.state import State
from perpetuum.hosts.table import agent_for, installed_hosts, limits_commands
from tests.rig import REPOSITORY


def test_hosts_are_found_on_path(tmp_path, monkeypatch):
    (tmp_path / "codex").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert installed_hosts() == ["codex"]
    agent_for("codex", None).require()
    with pytest.raises(Refused, match="npm install"):
        agent_for("claude", None).require()


@pytest.mark.parametrize("name", ["gemini", "rows", "../x", ""])
def test_an_unknown_host_is_refused(name):
    with pytest.raises(Refused, match="claude or codex"):
        agent_for(name, None)


def test_a_transcript_loads_nothing_heavy(host):
    script = f"import sys, perpetuum.hosts.table as r; r.transcript_for({host!r}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=REPOSITORY, text=True).split()
    assert f"perpetuum.hosts.{host}" in loaded and not {"dateutil", "psutil", "rich", "click"} & set(loaded)


@pytest.mark.parametrize(("name", "key"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")])
def test_the_banner_says_who_is_billed(name, key, monkeypatch):
    monkeypatch.setenv(key, "dummy-value")
    assert agent_for(name, None).describe((), ())[-1] == f"{key} is set, so that API key is billed, not a subscription."
    monkeypatch.delenv(key)
    assert "API key is billed" not in agent_for(name, None).describe((), ())[-1]


@pytest.mark.parametrize(
    ("name", "allow", "host_args", "words"),
    [
        ("claude", (), (), "add --allow Bash"),
        ("claude", ("Bash(pytest *)",), (), "use Bash(pytest *)"),
        ("claude", ("Bash(pytest *)",), (), "Other commands that run code are denied"),
        ("claude", (), ("--dangerously-skip-permissions",), "your --host-arg sets"),
        ("claude", (), ("--bare",), "consent is not enforced"),
        ("codex", ("Bash",), (), "--allow Bash has no effect"),
        ("codex", ("/data", "network"), (), "this folder and /data, and use the network"),
        ("codex", (), ("--sandbox=danger-full-access",), "your --host-arg sets"),
    ],
)
def test_the_banner_says_what_a_worker_may_do(name, allow, host_args, words):
    assert words in "\n".join(agent_for(name, None).describe(allow, host_args))


@pytest.mark.parametrize(
    ("kind", "name", "settings", "limited"),
    [
        ("runner", "claude", {}, True),
        ("tick", "claude", {"allow": ("Bash(make *)",)}, True),
        ("runner", "claude", {"allow": ("Bash",)}, False),
        ("runner", "claude", {"sandbox": True}, False),
        ("runner", "claude", {"host_arg": ("--permission-mode=auto",)}, False),
        ("runner", "claude", {"agent_command": "true"}, False),
        ("runner", "codex", {}, False),
        ("session", "claude", {}, False),
    ],
)
def test_which_workers_are_sure_only_of_the_checks(kind, name, settings, limited):
    assert limits_commands(Settings(**settings), State(driver=Driver(kind=kind, host=name))) == limited


def test_settings_that_would_displace_the_guard_are_refused():
    with pytest.raises(Refused, match="consent guard"):
        agent_for("claude", None).describe((), ("--settings=mine.json",))
