import json

import pytest

AGENT = ("--agent-command", "cat >/dev/null; echo x >> work.txt", "--judge", "never")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-iteration", "3"], "--max-iterations"),
        (["--max-iterations", "-1"], "from 0 up"),
        (["max_iterations=3"], "mistyped limit"),
        (["--max-time", "soon"], "90s, 30m"),
        (["--check", "no-such-program"], "no-such-program"),
        (["--metric", "echo none", "--minimize"], "number"),
        (["--metric", "echo 1"], "--minimize or --maximize"),
        (["--target", "0"], "without --metric"),
        (["--max-tokens", "5"], "reports no tokens"),
        (["--max-cost", "5"], "reports a cost"),
        (["--name", "../x"], "cannot name a loop"),
        (["--task-file", "README.md"], "both a task and"),
        (["--branch", "a b"], "name of a branch"),
        (["--branch", "night", "--check", "no-such-program"], "no-such-program"),
        (["--worktree", "--setup", "echo broken; exit 3"], "broken"),
        (["--webhook", "8000"], "PERPETUUM_WEBHOOK_SECRET"),
    ],
)
def test_a_bad_start_names_its_cause_and_leaves_nothing(project, perpetuum, options, message):
    assert message in perpetuum("run", "task", *AGENT, *options, exits=2)
    assert "no loop" in perpetuum("status", exits=2)
    assert project.git("status", "--porcelain", "--ignored") == ""
    assert project.git("branch") == "* main"
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_no_repository_or_identity(project, perpetuum):
    assert "git init" in perpetuum("run", "task", *AGENT, exits=2, cwd=project.outside)
    (project.outside / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert "user.email" in perpetuum("run", "task", *AGENT, exits=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"max_iteration = 3", "Did you mean max_iterations"),
        (b"max_iterations = 'many'", "max_iterations: 'many' is not a whole number"),
        (b"max_time = 30m", "line 1"),
        ("\nrepairs =\N{NO-BREAK SPACE}1".encode(), r"repairs =\xa01"),
        (b"[gate]\ncheck = 'x'", "has no sections"),
        ("max_iterations = 3".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_settings_file(project, perpetuum, text, message):
    (project.root / "perpetuum.toml").write_bytes(text)
    assert message in perpetuum("run", "task", *AGENT, exits=2)


def test_the_command_line_beats_the_file_and_the_banner_says_so(project, perpetuum):
    (project.root / "perpetuum.toml").write_bytes(b'\xef\xbb\xbfmax-iterations = 9\r\ncheck = "sh check.sh"\r\n')
    (project.root / "check.sh").write_text("touch ran\n")
    printed = perpetuum("run", "10", "30m", "the task", *AGENT, "--dry-run")
    assert "--max-iterations 10, --max-time 30m" in printed
    assert "sh check.sh  (--check, from perpetuum.toml)" in printed
    assert "--protect /check.sh" in printed
    assert "perpetuum iteration 1 of 10. Task:\nthe task" in printed
    assert not (project.root / "ran").exists() and not (project.root / ".git/perpetuum").exists()


def test_the_banner_says_what_is_missing(perpetuum):
    printed = perpetuum("loop", "task", "--dry-run")
    assert "Limits  none" in printed and "unverified" in printed and "--check" in printed
    assert "perpetuum run" in perpetuum("loop", "task", exits=2)


def test_a_dry_run_needs_no_host_but_refuses_what_a_start_would(perpetuum, monkeypatch):
    monkeypatch.setattr("perpetuum.cli.draft.installed_hosts", list)
    assert "iteration 1" in perpetuum("run", "task", "--dry-run")
    assert "--agent-command" in perpetuum("run", "task", exits=2)
    assert "--cron" in perpetuum("run", "task", "--cron", "often", "--dry-run", exits=2).splitlines()[-1]


def test_a_loop_at_its_limit_goes_on_only_under_a_higher_one(project, perpetuum):
    perpetuum("run", "task", *AGENT, "--max-iterations=1", "--branch", "night", exits=3)
    assert "--max-iterations N" in perpetuum("run", exits=2)
    assert "has ended" in perpetuum("resume", exits=2)
    assert "fixed" in perpetuum("run", "--max-iterations=2", "--mode=explore", exits=2)
    assert "continues after 1 iteration" in perpetuum("run", "--max-iterations=2", exits=3)
    assert project.git("rev-list", "--count", "main..night") == "2"
    assert json.loads((project.root / ".perpetuum/task/status.json").read_text())["iterations"] == 2


def test_a_completed_loop_is_not_continued(perpetuum):
    done = "cat >/dev/null; echo '<promise>OK</promise>'"
    assert "unverified" in perpetuum("run", "task", *AGENT, "--agent-command", done, "--completion-promise", "OK")
    assert "no unfinished loop" in perpetuum("run", exits=2)
    assert "exists already" in perpetuum("run", "other", *AGENT, "--name", "task", exits=2)


def test_a_long_task_is_whole_in_a_file(project, perpetuum):
    task = "Do this. " * 6000 + "And that."
    perpetuum("run", task, *AGENT, "--name", "long", "--max-iterations=1", exits=3)
    brief = (project.root / ".git/perpetuum/long/evidence/1/brief.md").read_text()
    assert ".perpetuum/long/task.md" in brief and len(brief) < 6000
    assert (project.root / ".perpetuum/long/task.md").read_text() == task


def test_config_shows_sources_and_changes_a_limit(project, perpetuum):
    (project.root / "perpetuum.toml").write_text("repairs = 1\nnotify_command = 'true'\n")
    assert "(perpetuum.toml)" in perpetuum("config", "repairs")
    perpetuum("run", "task", *AGENT, "--max-iterations=1", exits=3)
    assert "Did you mean max_iterations" in perpetuum("config", "max-iteration", "2", exits=2)
    assert "from 0 up" in perpetuum("config", "max-iterations", "-2", exits=2)
    assert "no tokens" in perpetuum("config", "max_tokens", "2", exits=2)
    perpetuum("config", "max-iterations", "2")
    perpetuum("config", "check", '["true", "test -e work.txt"]')
    assert "(the config command)" in perpetuum("config", "max_iterations")
    assert "Runs    test -e work.txt" in perpetuum("run", exits=3)
    assert project.status["iterations"] == 2


def test_prune_drops_only_what_it_names(project, perpetuum):
    perpetuum("run", "task", *AGENT, "--protect", "work.txt", "--repairs=0", "--max-iterations=3", exits=3)
    assert "Would drop" in perpetuum("prune", "--keep", "1", "--dry-run")
    first = perpetuum("restore", "1").strip()
    assert "before iteration 3" in perpetuum("prune", "--keep", "1")
    perpetuum("restore", "2", exits=2)
    assert project.git("show", f"{perpetuum('restore', '3').strip()}:work.txt") == "x"
    assert project.git("show", f"{first}:work.txt") == "x"
    assert len(json.loads(perpetuum("log", "--json"))) == 3


def test_help_fits_a_screen_and_completion_works(project, perpetuum):
    lines = perpetuum("help").splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "--max-iterations N" in perpetuum("help", "run")
    assert "status" in perpetuum("help", "stats", exits=2)
    project.env |= {"_PERPETUUM_COMPLETE": "bash_complete", "COMP_WORDS": "perpetuum run --mode ex", "COMP_CWORD": "3"}
    assert project.perpetuum().strip() == "plain,explore"
