"""What scripts and people rely on. Add to these lists; never rename or remove."""

import json
import re
from importlib import import_module

import click

import perpetuum
from perpetuum.cli.main import cli
from perpetuum.core.contract import Settings
from perpetuum.core.options import choices_of, kind_of, option, show_value
from perpetuum.core.phases import EXIT_STATUS
from tests.rig import REPOSITORY, until

COMMANDS = {
    "loop": "[WORDS]... --dry-run SETTINGS",
    "run": "[WORDS]... --dry-run --detach SETTINGS",
    "tick": "[WORDS]... --dry-run SETTINGS",
    "cancel": "--name= --after-current --all",
    "pause": "--name=",
    "resume": "--name=",
    "status": "--name= --json --all --line",
    "log": "[ITERATION] --name= --json --follow/-f",
    "report": "--name= --html=",
    "board": "--name= --web --port=0 --read-only",
    "nudge": "--name= TEXT...",
    "answer": "--name= QUESTION TEXT...",
    "config": "--name= [KEY] [VALUE]...",
    "restore": "ITERATION --name=",
    "merge": "--name= --squash",
    "drop": "--name= ITERATION [REASON]...",
    "pr": "--name=",
    "remove": "--name= --force",
    "prune": "--name= --keep=100 --dry-run",
    "setup": "--dir=",
    "import": "FILE --name= --mode=explore",
    "recipes": "",
    "doctor": "--fleet= --fleet-remote=",
    "worker": "--fleet= --repo= --slots=1 --name= --sandbox --allow-domain= --allow-write=",
    "help": "[COMMAND]",
    "demo": "--keep=",
}
SETTINGS = """
    --task-file= --completion-promise= --mode=task(task|explore|verify|deliver|backlog) --recipe= --input=* --profile=
    --fix --name= --workers=1 --tickets= --pr --fleet= --fleet-remote=
    --max-iterations=0 --max-time=none --max-tokens=0 --max-cost=0 --check-in=0
    --stall-after=5 --max-per-hour=100 --session-expiry=1d --auto-resume
    --check=* --check-timeout=10m --junit= --allow-test-removal --protect=* --scope=* --max-files=0 --repairs=2
    --permit=* --no-clean-copy --final-check=* --hidden= --allow-test-changes --copy=*
    --metric= --minimize --maximize --min-delta=0 --target= --plateau=0
    --judge=(never|done|always) --judge-host=(claude|codex|opencode) --judge-model= --judge-effort=
    --branch= --worktree --setup= --dir= --signoff
    --sandbox --allow-domain=* --allow-write=*
    --host=(claude|codex|opencode) --planner-model= --effort= --fallback=* --agent-acp=
    --model= --allow=* --host-arg=* --agent-command= --turn-timeout=1h --idle-timeout=15m
    --every=none --cron= --when= --poll=5m --webhook=
    --notify=* --notify-command=
"""
STATUS = """
    name task mode state reason why activity dead damaged iterations kept rejected cycles verified waiting_for
    waiting_until open_questions open_questions.id open_questions.question open_questions.options open_questions.action
    needs_owner needs_owner.kind needs_owner.text needs_owner.command continue_with tokens cost_usd elapsed_seconds
    limits limits.max_iterations limits.max_time_seconds limits.max_tokens limits.max_cost checks checks.command
    checks.green tests_passed tests_total metric plan plan.id plan.title plan.status next warnings driver driver.kind
    driver.host driver.pid branch checkout started_at updated_at ungated_files shown unverified_because
    gone merge_queue blocked workers workers.worker workers.state workers.activity workers.item workers.title
    workers.iteration workers.machine
"""
LOG = """
    iteration label role unit outcome summary decisions next files claimed confirmed verified doubt notes refused_by
    on_branch worker machine
    reason metric tests_passed tests_total commit owner_commit tokens cost_usd started_at ended_at
"""
NOTICE = """
    event at title text command question_id task name state reason verified iterations kept rejected waiting_until
    tokens cost_usd
"""


def signature(command):
    parameters = [each for each in command.params if not getattr(each, "hidden", False)]
    settings = [each for each in parameters if each.name in Settings.model_fields]
    if {each.opts[0] for each in settings} != set(map(option, Settings.model_fields)):
        return " ".join(map(usage, parameters))
    assert all(each.multiple == (kind_of(each.name) is tuple) for each in settings)
    return " ".join([*(usage(each) for each in parameters if each not in settings), "SETTINGS"])


def usage(parameter):
    if isinstance(parameter, click.Argument):
        name = parameter.name.upper()
        return (name if parameter.required else f"[{name}]") + "..." * (parameter.nargs == -1)
    default = parameter.default if isinstance(parameter.default, int | str) else ""
    return "/".join(parameter.opts) + ("" if parameter.is_flag else f"={default}")


def setting(key, default):
    if default is False:
        return option(key)
    shown = "*" if default == () else "" if default is None else show_value(default)
    return f"{option(key)}={shown}" + (f"({'|'.join(choices_of(key))})" if choices_of(key) else "")


def fields(value, prefix=""):
    if isinstance(value, list):
        return {name for each in value for name in fields(each, prefix)}
    if isinstance(value, dict):
        return {name for key, each in value.items() for name in (prefix + key, *fields(each, f"{prefix}{key}."))}
    return set()


def test_the_commands_and_their_options():
    context = click.Context(cli)
    commands = [cli.get_command(context, name) for name in cli.list_commands(context)]
    assert {each.name: signature(each) for each in commands if not each.hidden} == COMMANDS


def test_the_settings_and_their_defaults():
    assert {setting(key, default) for key, default in Settings()} == set(SETTINGS.split())
    assert (Settings().judging("session"), Settings().judging("runner")) == ("never", "always")


def test_the_exit_statuses(project):
    limits = dict.fromkeys(("max_iterations", "max_time", "max_tokens", "max_cost"), 3)
    others = {"completed": 0, "plateau": 0, "error": 1, "stalled": 4, "blocked": 5, "cancelled": 130}
    assert limits | others == EXIT_STATUS
    assert "--max-iterations" in project.perpetuum("run", "Do it", "--max-iteration", "1", exits=2)


def test_the_json_fields_the_trailers_and_the_owners_files(project):
    project.commit({"todo.md": "- [ ] List goods\n"})
    project.perpetuum("import", "todo.md", "--name", "shop")
    agent = project.agent('write("goods", ""); report("IN_PROGRESS", "List some", question="Which?")')
    options = ("--check", "true", "--max-iterations=1", "--notify-command", "cat >> ~/notices")
    project.perpetuum("run", *agent, *options, exits=3)

    status, folder, notices = project.status, project.root / ".perpetuum/shop", project.outside / "notices"
    assert fields(status) == set(STATUS.split())
    assert json.loads((folder / "status.json").read_text()).keys() == status.keys()
    values = {"name": "shop", "state": "ended", "reason": "max_iterations", "iterations": 1, "kept": 1, "rejected": 0}
    assert status.items() >= {**values, "verified": False, "waiting_until": None, "cost_usd": None}.items()
    assert status["open_questions"][0].items() >= {"id": "Q1", "question": "Which?"}.items()
    assert fields(json.loads(project.perpetuum("log", "--json"))) == set(LOG.split())
    assert until(lambda: notices.exists() and notices.read_text().count("\n") == 2, 120)
    sent = {each["event"]: set(each) for each in map(json.loads, notices.read_text().splitlines())}
    assert sent == {event: set(NOTICE.split()) for event in ("question", "ended")}

    trailers = project.git("log", "-1", "--format=%(trailers)").splitlines()
    assert trailers == ["Perpetuum-Loop: shop", "Perpetuum-Iteration: 1", "Perpetuum-Item: P1"]
    sections = {"plan": ["Pending", "Done"], "inbox": ["Pending", "Processed"], "escalations": ["Open", "Resolved"]}
    assert {name: re.findall(r"(?m)^## (.*)", (folder / f"{name}.md").read_text()) for name in sections} == sections
    assert (folder / "checkpoint.md").read_text() and (folder / "report.md").read_text()


def test_the_public_python_names(monkeypatch, capsys):
    named = re.findall(
        r"`(perpetuum\.[\w.]+)`", (REPOSITORY / "docs/formats.md").read_text().rpartition("In Python")[2]
    )
    assert named == ["perpetuum.__version__", "perpetuum.cli.main.main"]
    monkeypatch.setattr("sys.argv", ["perpetuum", "--version"])
    assert import_module("perpetuum.cli.main").main() == 0
    assert capsys.readouterr().out.split()[-1] == perpetuum.__version__
