"""What a start with --sandbox refuses, before anything runs."""

import json

import pytest

from perpetuum.core.errors import Refused
from perpetuum.execution.sandbox.allowances import domains, writable_paths
from perpetuum.execution.sandbox.denials import denial_in
from perpetuum.hosts.table import agent_for


@pytest.mark.parametrize(
    ("typed", "hosts"),
    [
        (["example.test", "*.example.test"], ("example.test", "*.example.test")),
        (["https://User:pw@Example.TEST:8443/simple/?a=b"], ("example.test",)),
        (["example.test/simple", "example.test.", " example.test:443 "], ("example.test",)),
        (["a.test, b.test"], ("a.test", "b.test")),
        (["bücher.test", "192.0.2.1"], ("xn--bcher-kva.test", "192.0.2.1")),
        (["localhost:5432", "http://[::1]/"], ()),
    ],
)
def test_a_host_may_be_typed_in_the_usual_ways(typed, hosts):
    assert domains(typed) == hosts


@pytest.mark.parametrize(
    "typed", ["*", "*.test", "example", "a*.test", "https://", "/tmp/x", "a..test", "[x", "$(x).test"]
)
def test_what_is_no_host_is_refused(typed):
    with pytest.raises(Refused, match="takes a host"):
        domains([typed])


def test_a_path_may_be_typed_in_the_usual_ways(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (folder := tmp_path / "my data").mkdir()
    (tmp_path / "link").symlink_to(folder)
    assert writable_paths(["~/my data/", "$HOME/my data", "../link", "."], folder, ()) == (str(folder),)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--allow-domain", "a.test"), "--allow-domain has no effect without --sandbox"),
        (("--sandbox", "--allow-write", ".git/hooks"), "lies in .git"),
        (("--sandbox", "--allow-write", "~"), "whole home folder"),
        (("--sandbox", "--allow-write", "/"), "whole home folder"),
        (("--sandbox", "--allow-write", "~/.ssh/known_hosts"), "holds credentials"),
        (("--sandbox", "--allow-write", "~/typo"), "does not exist"),
        (("--sandbox", "--allow-write", "~/*.log"), "not a pattern"),
        (("--sandbox", "--check", "true", "--hidden", "~/hidden", "--allow-write", "~/hidden"), "lies in --hidden"),
        (("--sandbox", "--check", "true", "--hidden", "~/tests [1]"), "has one of * ? [ ]"),
        (("--sandbox", "--host", "codex", "--allow", "network"), "Use --allow-domain HOST"),
    ],
)
def test_a_start_names_what_is_wrong(project, options, words):
    for name in ("hidden", "tests [1]"):
        (project.outside / name).mkdir()
        (project.outside / name / "test.py").touch()
    assert words in project.perpetuum("run", "Build it", "--dry-run", *options, exits=2)


@pytest.mark.parametrize(
    ("host", "allow", "host_args"),
    [
        *(
            ("claude", (rule,), ())
            for rule in ("WebFetch", "Edit(//tmp/**)", "mcp__x", "Bash,Write", "Bash(a) Edit(b)")
        ),
        *(("claude", (), (flag,)) for flag in ("--dangerously-skip-permissions", "--add-dir=/", "--mcp-config", "-w")),
        *(("codex", (value,), ()) for value in ("network", "~/data")),
        *(
            ("codex", (), (flag,))
            for flag in ("--yolo", "-sdanger-full-access", "--add-dir=/", "-csandbox_mode=x", "-p")
        ),
        *(("codex", (), args) for args in (("-c", "sandbox_mode=x"), ("--config=permissions.perpetuum.network={}",))),
    ],
)
def test_what_would_open_the_sandbox_is_refused(host, allow, host_args):
    with pytest.raises(Refused, match="--sandbox"):
        agent_for(host, None).require_confinable(allow, host_args)


@pytest.mark.parametrize(
    ("host", "options"),
    [
        ("claude", ("--allow", "Bash(pytest *)", "--host-arg=--max-turns", "--host-arg=5", "--host-arg=--effort=low")),
        ("codex", ("--allow", "Bash", "--host-arg=-c", "--host-arg=model_reasoning_effort=high")),
    ],
)
def test_other_options_of_a_host_stay(project, host, options):
    assert "They can reach: loopback." in project.perpetuum(
        "run", "It", "--dry-run", "--sandbox", "--host", host, *options
    )


@pytest.mark.parametrize(
    ("broken", "cure"),
    [
        ("srt", "npm install -g @anthropic-ai/sandbox-runtime"),
        ("bwrap", "user namespaces"),
        ("claude", "npm install -g @anthropic-ai/claude-code"),
        pytest.param("codex", "npm install -g @openai/codex", marks=pytest.mark.long),
    ],
)
def test_where_it_cannot_start_nothing_runs(yard, broken, cure):
    desk = yard.desk
    (desk.bin / broken).unlink(missing_ok=True)
    yard.put(desk.bin / broken, f"#!/bin/sh\necho '{broken}: it does not work' >&2; exit 1\n").chmod(0o755)
    printed = yard.run("--host", "codex" if broken == "codex" else "claude", "--check", "touch ran", exits=2)
    assert "nothing was run" in printed and cure in printed
    assert not desk.model.requests and not desk.must("git", "status", "--porcelain", "--ignored")


def test_doctor_says_what_to_install(srt_folder, desk):
    for host in ("claude", "codex"):
        (desk.bin / host).unlink()
    (desk.repo / "perpetuum.toml").write_text("sandbox = true\nagent_command = 'true'\n")
    done = desk.run("perpetuum", "doctor")
    assert done.returncode == 1 and "FAULT  --sandbox cannot start" in done.stdout
    assert "Not on PATH: srt. Run: npm install -g @anthropic-ai/sandbox-runtime" in done.stdout
    desk.env["PATH"] += f":{srt_folder}"
    assert "ok     --sandbox can start" in desk.must("perpetuum", "doctor")


@pytest.mark.long
def test_a_sandbox_that_breaks_in_the_night_pauses_the_loop_and_blames_nobody(yard, srt_folder):
    desk = yard.desk
    wrapper = f'#!/bin/sh\nif test -f {desk.repo}/work; then echo broken; exit 1; fi\nexec {srt_folder}/srt "$@"\n'
    yard.put(desk.bin / "srt", wrapper).chmod(0o755)
    yard.run("--check", "true", "--agent-command", "touch work", "--judge", "never", "--detach", exits=0)
    assert desk.awaits(lambda status: status["state"] == "paused")
    assert "sandbox did not start" in json.dumps(json.loads(desk.must("perpetuum", "status", "--json")))
    assert (desk.repo / "work").exists()


@pytest.mark.parametrize(
    ("printed", "kind"),
    [
        ("  cause: tunnel error: unsuccessful", "domain"),
        ("ERR_PNPM_FETCH_403 GET https://a.test/a.tgz: host is not on the allow list - 403", "domain"),
        ("OSError: [Errno 30] Read-only file system: '/srv/data'", "write"),
        ("error: could not lock config file /repo/.git/config: Read-only file system", "git"),
        ("FAILED test_a.py::test_forbidden - assert 403 == 200", None),
    ],
)
def test_a_denial_is_told_from_an_ordinary_failure(printed, kind):
    denial = denial_in(f"first\n{printed}\nlast\n")
    assert (denial and denial.kind) == kind
