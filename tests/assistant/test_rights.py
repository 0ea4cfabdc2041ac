"""What a call from an agent's shell may do to a loop that is not that agent's."""

import shlex
import subprocess

import click
import pytest

from perpetuum.cli.context import Assistant, Context
from perpetuum.cli.main import cli
from perpetuum.cli.retyping import retyped
from perpetuum.cli.rights import COVERED_BY_A_YES, RIGHTS
from perpetuum.core import events as on
from perpetuum.core.lone_command import words_of
from perpetuum.core.options import KEYS
from perpetuum.core.work import Question
from perpetuum.session.typed import _arguments, command_in
from tests.rig import until
from tests.rig.project import MAIN, PYTHON

ASKS = 'write("work", brief); report("IN_PROGRESS", "A step", "A or B?")'
ROOT = click.Context(cli)


@pytest.fixture
def night(project, perpetuum):
    """A loop that has ended at its limit, with a question Q1, a request for consent Q2 and one for approval Q3."""
    limits = ("--max-iterations", "1", "--max-time", "2h", "--judge", "never")
    perpetuum("run", "task", "--name", "night", *project.agent(ASKS), *limits, exits=3)
    loop = Context(project.root).loop("night")
    loop.record(on.Asked(question=Question(id="Q2", text="Push?", action="git push")))
    loop.record(on.Asked(question=Question(id="Q3", text="Is the stage right?", approval=True)))
    return loop


@pytest.fixture
def agent(perpetuum):
    return lambda line, exits=0: perpetuum(*shlex.split(line), exits=exits, assistant=Assistant("$perpetuum:"))


def records(loop):
    return [(loop.folder / name).read_bytes() for name in ("journal.jsonl", "contract.json")]


def test_it_steers_answers_lowers_limits_and_reads(night, agent):
    agent("nudge DIRECTION focus on auth")
    agent("answer 1 B")
    agent("config max_time 1h")
    agent("config max_iterations 1")
    agent("config check-in 5")
    assert "max_time           1h" in agent("config") and "Q2" in agent("status")
    assert night.state.directions == ("focus on auth",)
    assert [each.answer for each in night.state.questions] == ["B", None, None]
    assert Context(night.place.root).loop("night").settings.check_in == 5


def test_the_rest_is_refused_with_the_command_to_type(night, agent):
    before = records(night)
    for line in [
        "answer Q2 yes",
        "answer q3: yes",
        "config max_iterations 2",
        "config max-time 0",
        "config stall_after 6",
        "config max_per_hour 0",
        "config permit git push",
        "config allow_test_changes true",
        "config check true",
        "config judge never",
        "run --max-iterations 2",
        "run \"other\" --permit 'git push'",
        'run "other" --pr',
        'run "other" --allow-test-changes',
        'run "other" --agent-command sh',
        'run "other" --host-arg x',
        'loop "other"',
        "merge --squash",
        "pr",
        "drop 1 too slow",
        "remove --force",
        "prune --keep 1",
        "import README.md",
    ]:
        refusal = agent(line, exits=2)
        assert "Only the owner may" in refusal and refusal.endswith(f"\n$perpetuum:{line}\n"), line
    assert agent("tick", exits=2).endswith("\nperpetuum tick\n")
    assert records(night) == before and [each.name for each in night.folder.parent.glob("[!.]*")] == ["night"]


def test_the_tables_name_only_what_exists():
    assert set(RIGHTS) <= set(cli.list_commands(ROOT)) and set(KEYS) >= COVERED_BY_A_YES


def test_a_check_in_waits_for_the_owner(project, perpetuum, agent):
    options = (*project.agent(ASKS), "--judge=never", "--check-in=1", "--max-iterations=2")
    with project.running("run", "task", *options):
        project.awaits(state="paused")
        for line in ("resume", "run", "config check_in 2", "config check_in 0"):
            assert agent(line, exits=2).endswith(f"\n$perpetuum:{line}\n")
        loop = Context(project.root).loop(None)
        agent("pause")  # The pause is now the owner's kind, which it may lift. The check-in comes again.
        agent("resume")
        assert until(lambda: loop.state.pause_cause == "check_in") and loop.state.iterations == 1
        perpetuum("resume")
        project.awaits(reason="max_iterations")


def test_it_cannot_vouch_for_a_disputed_checkout(project, agent):
    with project.running("run", "task", *project.agent(ASKS), "--judge=never", "--check-in=1"):
        project.awaits(state="paused")
        Context(project.root).loop(None).record(on.Paused(cause="disputed", why="Protected files changed."))
        agent("pause")
        assert "for the owner's work" in agent("resume", exits=2)


def test_an_imported_loop_is_not_started_by_resume_nor_stripped_of_a_criterion(project, perpetuum, agent):
    project.commit({"spec.md": "- [ ] Refunds work\n- [ ] Login works\n"})
    perpetuum("import", "spec.md", "--mode", "verify")
    assert "never run" in agent("resume", exits=2)
    assert "drop a criterion" in agent("nudge 'skip: refunds work'", exits=2)
    agent("nudge PRIORITIZE login works")


def test_it_may_add_to_the_gate_of_the_settings_file_but_not_overrule_it(project, agent):
    project.commit({"perpetuum.toml": 'check = ["make test"]\njudge = "always"\nmax_iterations = 5\n'})
    assert "overrule the --check" in agent("run task --check true", exits=2)
    assert "overrule the --judge" in agent("run task --judge never", exits=2)
    added = agent("run task --check 'make test' --check 'make lint' --max-iterations 9", exits=2)
    assert "make lint" in added and "Nothing was started. From a host's shell" in added
    project.commit({"perpetuum.toml": 'permit = ["git push"]\n'})
    assert "start a loop with --permit" in agent("run task", exits=2)


@pytest.mark.parametrize(
    ("variable", "prefix"), [("CLAUDE_CODE_SESSION_ID", "/perpetuum:"), ("CODEX_SESSION_ID", "$perpetuum:")]
)
def test_the_hosts_variable_tells_an_agents_shell_from_a_terminal(project, night, variable, prefix):
    project.env[variable] = "a-session"
    assert project.perpetuum("answer", "Q2", "yes", exits=2).endswith(f"\n{prefix}answer Q2 yes\n")
    del project.env[variable]
    assert "Allowed once" in project.perpetuum("answer", "Q2", "yes")


def test_a_notify_command_that_an_agents_call_sets_off_has_the_owners_rights(project):
    relay = f"grep -q cancelled && {PYTHON} -I {MAIN} config max_iterations 9 || true"
    options = (*project.agent(ASKS), "--judge=never", "--check-in=1", "--max-iterations=2", "--notify-command", relay)
    with project.running("run", "task", *options) as runner:
        project.awaits(state="paused")
        runner.kill()
    project.env["CODEX_SESSION_ID"] = "a-session"
    project.perpetuum("cancel")
    assert until(lambda: Context(project.root).loop(None).settings.max_iterations == 9, 60)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", """Fix "it's" --pr\nand $HOME""", "--check", "sh -c 'a \"b\"'", "--check=c", "--no-worktree"],
        ["run", "10", "30m", "a task", "--host-arg=--model"],
        ["answer", "--name", "night", "Q2", "yes"],
        ["nudge", "SKIP P3, as --name says"],
        ["config", "check", '["pytest -q", "ruff check ."]'],
        ["import", "my plan.md", "--mode", "verify"],
    ],
)
def test_the_command_to_type_means_the_same_in_a_host(arguments):
    command = cli.get_command(ROOT, arguments[0])
    call = command.make_context(command.name, arguments[1:])
    _, line = command_in(f"/perpetuum:{retyped(call)}")
    assert command.make_context(command.name, _arguments(command, line)).params == call.params


@pytest.mark.parametrize(
    "line",
    [
        "perpetuum pause",
        """ perpetuum nudge 'a; $(b) `c`\n*' "it's \\"d\\" \\e" f\\ g --x=""\\'h '' """,
        "perpetuum run 'a b' \\\n  --check=\"pytest -q\"\t--dry-run 2>&1",
    ],
)
def test_a_lone_command_has_the_words_that_a_shell_gives_it(line):
    script = f"perpetuum() {{ printf '%s\\0' perpetuum \"$@\"; }}\n{line}"
    assert words_of(line) == subprocess.check_output(["bash", "-c", script], text=True).split("\0")[:-1]


def test_anything_more_is_left_to_the_shell():
    for rest in (
        "; ls",
        "&& ls",
        "| cat",
        "> f",
        "\nls",
        "&",
        "$A",
        '"$A"',
        '"`a`"',
        "*.py",
        "~",
        "{a,b}",
        "# a",
        "'a",
    ):
        assert words_of(f"perpetuum nudge {rest}") is None, rest
    assert words_of("perpetuum " + "word " * 20_000 + ";") is None


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("perpetuum config max_time 3h", True),
        ("cd . && eval 'perpetuum config max_time 3h' && true", True),
        ("sh -c '\"perpetuum\" config max_time 3h; exit $?'; exit $?", True),
        ("P=../outside/perpetuum; $P config max_time 3h; exit $?", True),
        ('"$(command -v perpetuum)" config max_time 3h; exit $?', True),
        ("sh ../outside/perpetuum-night.sh", False),
        ("make -s -f ../outside/Makefile; exit $?", False),
    ],
)
def test_a_script_that_is_started_from_a_session_keeps_its_rights(night, project, line, refused):
    (program := project.outside / "perpetuum").write_text(f'#!/bin/sh\nexec {PYTHON} -I {MAIN} "$@"\n')
    program.chmod(0o755)
    (project.outside / "perpetuum-night.sh").write_text("perpetuum config max_time 3h\nexit $?\n")
    (project.outside / "Makefile").write_text("night:\n\tperpetuum config max_time 3h\n")
    env = project.env | {"CODEX_SESSION_ID": "other", "PATH": f"{project.outside}:{project.env['PATH']}"}
    done = subprocess.run(["sh", "-c", line], cwd=project.root, env=env, capture_output=True, text=True)
    assert (done.returncode, "Only the owner may raise" in done.stderr) == (2 * refused, refused), done.stderr
