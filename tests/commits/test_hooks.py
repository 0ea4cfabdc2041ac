import os
import shlex
from pathlib import Path

import pytest

from perpetuum.cli.sandboxing import banner_lines
from perpetuum.core.contract import Settings
from perpetuum.ratchet.repository import commit_all, init_repository
from tests.rig.toolchains import git_with_configured_hooks

NEEDS_SIGN_OFF = 'grep -q "^Signed-off-by: Test <" "$1" || { echo "No Signed-off-by in: $(head -1 "$1")"; exit 1; }'
NEEDS_TICKET = 'grep -q ^AB- "$1" || { echo Name a ticket.; exit 1; }'


@pytest.fixture
def newer_git(monkeypatch):
    monkeypatch.setenv("PATH", f"{git_with_configured_hooks()}{os.pathsep}{os.environ['PATH']}")


def configure(shop, name, command, *events, level="--local"):
    shop.sh(f"git config {level} hook.{name}.command {shlex.quote(command)}")
    for event in events:
        shop.sh(f"git config {level} --add hook.{name}.event {event}")


def test_a_missing_sign_off_pauses_with_the_cure_and_costs_no_third_turn(project):
    (hook := project.outside / "commit-msg").write_text(f"#!/bin/sh\n{NEEDS_SIGN_OFF}\n")
    hook.chmod(0o755)
    project.git("config", "--global", "core.hooksPath", "~/")
    agent = project.agent('write("a", "new"); report("COMPLETE", "One" if first_time("one") else "Two")')
    shown = project.perpetuum("run", "Do it", "--judge", "never", *agent, exits=1)
    assert "refused the message: No Signed-off-by in: One" in shown
    assert "`perpetuum config signoff true`. Then type `perpetuum resume`." in shown
    for command, subjects in {"status": ("One", "Two"), "log": ("One", "Two"), "report": ("Two",)}.items():
        shown = project.perpetuum(command)
        assert all(f"No Signed-off-by in: {each}" in shown for each in subjects), shown
    project.perpetuum("config", "signoff", "true")
    project.perpetuum("run")
    assert (project.subjects(), project.git("show", "HEAD:a"), len(project.turns)) == (["Two"], "new", 2)


def test_after_the_pause_the_agent_may_word_it_anew(shop):
    shop.hook("commit-msg", NEEDS_TICKET)
    shop.begin(repairs=2)
    assert shop.attempt("echo 1 > a", "One").outcome == "repair"
    assert "refused the message\n> Name a ticket.\nYour changes passed" in shop.brief
    assert "Change no file" in shop.brief and "reviewable commit" not in shop.brief
    assert shop.attempt(":", "Two") is None
    assert (shop.state.phase, shop.read("a")) == ("paused", b"1\n")
    assert "Name a ticket." in shop.state.why and "nudge" in shop.state.why
    assert shop.resume()
    shop.keeps(":", "AB-1 Three")
    assert shop.attempt("echo 2 > a", "Four").outcome == "repair" and shop.state.active


def test_refused_files_never_pause_the_loop(shop):
    shop.hook("pre-commit", "echo a: trailing space; exit 1")
    shop.hook("commit-msg", NEEDS_TICKET)
    shop.begin()
    for number in range(3):
        shop.refuses(f"echo {number} > a", "a commit hook refused it: a: trailing space")


def test_a_hook_in_the_configuration_refuses_like_any_other(newer_git, shop):
    configure(shop, "ticket", f"sh -c {shlex.quote(NEEDS_TICKET)} -", "commit-msg", level="--global")
    shop.write({"a": "mine\n"})
    shop.begin()
    shop.refuses("echo 1 >> a", "refused the message: Name a ticket.")
    assert shop.keeps("echo 1 >> a", "AB-1 Work").owner_commit


def test_a_formatter_in_the_configuration_is_seen_to_be_one(newer_git, shop):
    configure(shop, "format", "grep -q neat a || { echo neat > a; exit 1; }; true", "pre-commit")
    shop.begin()
    assert shop.keeps("echo ugly > a").notes == ()
    assert shop.sh("git show HEAD:a") == "neat"


def test_bookkeeping_runs_no_hook_of_the_configuration(newer_git, shop, tmp_path):
    events = ("reference-transaction", "post-index-change", "post-checkout", "pre-commit")
    shop.commit({"check.sh": "! grep -q bad a\n"})
    configure(shop, "spy.Of.mine", f"touch {tmp_path}/ran; false", *events, level="--global")
    shop.begin(check=("sh check.sh",))
    shop.write({"a": "bad\n"})
    shop.end_turn()
    shop.go_on()
    init_repository(fresh := tmp_path / "fresh")
    Path(fresh, "a").touch()
    commit_all(fresh, "First")
    assert (shop.state.worker.last.outcome, (tmp_path / "ran").exists()) == ("set_aside", False)


def test_the_sandboxs_banner_knows_of_a_hook_in_the_configuration(newer_git, shop):
    def warns():
        return any("commit hooks run outside" in line for line in banner_lines(Settings(sandbox=True), shop.root))

    assert not warns()
    configure(shop, "lint", "true", "pre-commit")
    assert warns()
