"""What the owner is told before a loop spends anything."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.cli import sandboxing
from perpetuum.cli.context import Context
from perpetuum.cli.package import likeliest_package
from perpetuum.core import roster
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.options import option, show_value
from perpetuum.core.state import State
from perpetuum.core.text import count_of, one_line
from perpetuum.core.work import CheckResult
from perpetuum.engine.custody import checkout_of
from perpetuum.gate.commands import quoted
from perpetuum.gate.owners.file_names import is_code
from perpetuum.gate.owners.inventory import Inventory
from perpetuum.gate.scripts import unprotected_scripts
from perpetuum.hosts.table import agent_of, session_for
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import History
from perpetuum.store.loop import Loop
from perpetuum.system.files import readable
from perpetuum.views.censor import Censor
from perpetuum.workspace.base import working_folder
from perpetuum.workspace.protection import Protection

if TYPE_CHECKING:
    from perpetuum.core.tickets import Ticket

LIMITS = ("max_iterations", "max_time", "max_tokens", "max_cost", "check_in")
COMMANDS = ("setup", "check", "final_check", "metric", "when", "agent_command", "agent_acp", "notify_command")
NO_CONSENT = "Consent is not enforced: nothing holds back a push or a deploy by this agent."
TRIGGERS = ("every", "cron", "webhook")
GUARDS = (
    "protect",
    "scope",
    "max_files",
    "hidden",
    "allow_test_removal",
    "allow_test_changes",
    "copy",
    "no_clean_copy",
    "permit",
)


def banner(
    context: Context,
    contract: Contract,
    kind: str,
    host: str,
    earlier: State | None,
    tickets: "list[Ticket] | None" = None,
) -> str:
    settings = contract.settings
    verb = f"continues after {count_of(earlier.iterations, 'iteration')}" if earlier and earlier.driver else "starts"
    rows = [
        ("Task", one_line(contract.task, 160)),
        *_given("Mode", settings, "mode", "workers", "recipe", "profile", "fix", "completion_promise"),
        ("Limits", _listed(settings, *LIMITS) or "none. It runs until it is done, stalls or is cancelled."),
        ("Brakes", _listed(settings, "stall_after", "max_per_hour", "plateau", defaults=True) or "none"),
        *_tickets(context, contract, tickets),
        *_commands(contract),
        *_given("Metric", settings, "minimize", "maximize", "min_delta", "target"),
        *_given("Guards", settings, *GUARDS),
        *([("Trigger", "each tick")] if settings.only_ticked else _given("Trigger", settings, *TRIGGERS)),
        *_folder(context, contract, earlier),
        ("Branch", _branch(context, contract, earlier)),
        *(("Push", line) for line in _pushes(contract)),
        *(("Fleet", line) for line in _fleet(context, settings)),
        *(("Sandbox", line) for line in sandboxing.banner_lines(settings, context.place.root)),
        *_given("Models", settings, "model", "planner_model", "effort", "judge_model", "judge_effort"),
        *(row for row in _agents(settings, kind, host, context.place.root) if _holds_on_a_fleet(settings, row[1])),
        *(("Note", note) for note in _notes(context, contract, kind, host)),
    ]
    lines = [f"perpetuum: loop {contract.name} {verb}", *(f"  {title:<8}{text}" for title, text in rows)]
    return Censor(settings)("\n".join(lines))


def warnings_in(banner: str) -> str:
    """For a reply that has no room for the rest."""
    rows = (line.split(maxsplit=1)[-1] for line in banner.splitlines()[2:] if line.strip())
    return "\n".join(row for row in rows if row.startswith("Warning: "))


def baseline_notes(loop: Loop) -> str:
    """The banner's last rows, which only the first run of the checks can tell."""
    origin, settings = loop.state.origin, loop.settings
    if origin is None or not settings.check:
        return ""
    inventory = Inventory(checkout_of(loop).objects, origin.tests, loop.place.root, settings, ())
    uncounted = (check for check in origin.measured.checks if check.total is None)
    lines = ", ".join(quoted(check.command) for check in uncounted if not inventory.only_lints(check.command))
    rows = [("Red", _red_from_the_start(check)) for check in origin.measured.checks if not check.green]
    if rows and settings.sandbox:
        rows.append(("Sandbox", sandboxing.RED_INSIDE))
    if lines:
        rows.append(("Note", f"Tests cannot be counted in {lines}, so only the exit status counts. See --junit."))
    return Censor(settings)("\n".join(f"  {title:<8}{text}" for title, text in rows))


def _red_from_the_start(check: CheckResult) -> str:
    if check.passed:
        return f"{quoted(check.command)} fails at the start: {check.passed:,} of {check.total:,} tests pass."
    return f"{quoted(check.command)} fails at the start, so it holds nothing back until something in it passes."


def _listed(settings: Settings, *keys: str, defaults: bool = False) -> str:
    values = {key: getattr(settings, key) for key in keys}
    return ", ".join(
        option(key) + ("" if value is True else f" {show_value(value)}")
        for key, value in values.items()
        if (bool(value) if defaults else value != Settings.model_fields[key].default)
    )


def _given(title: str, settings: Settings, *keys: str) -> list[tuple[str, str]]:
    return [(title, text)] if (text := _listed(settings, *keys)) else []


def _folder(context: Context, contract: Contract, earlier: State | None) -> list[tuple[str, str]]:
    if package := contract.settings.dir:
        return [("Folder", f"The checks run in {readable(package)}.")]
    if (likeliest := likeliest_package(context)) is None:
        return []
    start = "start a new loop with" if earlier and earlier.worker.position else "add"
    cure = f"To work in {readable(likeliest)}, {start}: --dir {shlex.quote(readable(likeliest))}"
    return [("Folder", f"Warning: the checks run in the repository's top folder, not here. {cure}")]


def _branch(context: Context, contract: Contract, earlier: State | None) -> str:
    settings, position = contract.settings, earlier and earlier.worker.position
    if position:
        name = position.branch
    else:
        own = f"perpetuum/{contract.name}" if settings.worktree else None
        name = settings.branch or own or History(Git(context.place.root), context.place.git_dir).branch()
    return f"Commits go to {readable(name).removeprefix('refs/heads/')}." if name else "None: HEAD is detached."


def _tickets(context: Context, contract: Contract, tickets: "list[Ticket] | None") -> list[tuple[str, str]]:
    if not contract.settings.tickets:
        return []
    from perpetuum.cli.tickets import banner_rows

    return banner_rows(context, contract, tickets)


def _pushes(contract: Contract) -> list[str]:
    if not contract.settings.pr:
        return []
    from perpetuum.engine.pulls.consenting import banner_lines

    return banner_lines(contract) or ["To origin, as draft pull requests. A dry run does not ask the forge."]


def _fleet(context: Context, settings: Settings) -> list[str]:
    if not settings.fleet:
        return []
    from perpetuum.cli.fleet import banner_lines

    return banner_lines(context.place.root, settings)


def _holds_on_a_fleet(settings: Settings, line: str) -> bool:
    return not (settings.fleet and "is billed" in line)


def _commands(contract: Contract) -> Iterator[tuple[str, str]]:
    for key in COMMANDS:
        value = getattr(contract.settings, key)
        when = ", if the dependencies need it" if key == "setup" and not contract.settings.worktree else ""
        for command in value if isinstance(value, tuple) else filter(None, [value]):
            yield "Runs", f"{command}  ({option(key)}, from {contract.sources.get(key, 'the contract')}{when})"


def _agents(settings: Settings, kind: str, host: str, root: Path) -> Iterator[tuple[str, str]]:
    if kind != "session":
        first, *stand_ins = roster.for_turn(settings, host)
        worker = agent_of(settings, first.host)
        allow, host_args, sandbox = settings.allow, settings.host_arg, settings.sandbox
        for line in worker.describe(allow, host_args, sandbox=sandbox, has_checks=settings.has_checks):
            yield "Worker", line
        if not sandbox and (ignored := worker.ignored_settings(root / (settings.dir or ""))):
            yield "Worker", f"Warning: {' '.join(ignored)}"
        if not worker.enforces_consent:
            yield "Worker", NO_CONSENT
        yield from (("Standby", line) for line in _of_stand_ins(settings, first, stand_ins))
    if (judging := settings.judging(kind)) != "never":
        judge = agent_of(settings, roster.for_verdict(settings, host)[0].host)
        what = "every change, and on completion" if judging == "always" else "completion"
        yield "Judge", f"A fresh {'agent' if judge.name == settings.own_agent else judge.name} process rules on {what}."
        if judge.name != settings.own_agent and (kind == "session" or judge.name != host):
            yield "Judge", judge.describe((), ())[-1]


def _of_stand_ins(settings: Settings, first: roster.Player, stand_ins: list[roster.Player]) -> Iterator[str]:
    if stand_ins:
        yield f"While {first.name} is at its limit or down: {', then '.join(each.name for each in stand_ins)}."
    if first.name in settings.fallback:
        yield f"Warning: --fallback {first.name} is the worker itself. Name another model or host."
    for host in dict.fromkeys(each.host for each in stand_ins if each.host != first.host):
        agent = agent_of(settings, host)
        lines = agent.describe(settings.allow, (), sandbox=settings.sandbox, has_checks=settings.has_checks)
        lines += [NO_CONSENT] * (not agent.enforces_consent)
        lines += ["It reports no cost, so the loop's cost leaves out its turns."] * (not agent.reports_cost)
        yield from (f"On {host}: {line}" for line in lines)


def _notes(context: Context, contract: Contract, kind: str, host: str) -> Iterator[str]:
    settings = contract.settings
    if not settings.has_checks and settings.target is None:
        fate = "will be unverified" if settings.judging(kind) == "never" else "is unverified except by the judge"
        yield f'There is no check, so "done" {fate}. Add one, such as: --check "pytest"'
    yield from _of_scripts(contract, context.place.root)
    if not settings.worktree:
        yield "Edits made here during a turn count as the agent's. To work alongside it, use --worktree."
    if kind == "session" and (warning := session_for(host).permission_warning(context.permission_mode)):
        yield warning


def _of_scripts(contract: Contract, root: Path) -> Iterator[str]:
    settings, protection = contract.settings, Protection(contract.settings, root)
    of_checks, of_metric = (
        unprotected_scripts(lines, protection, root, working_folder(root, settings))
        for lines in ((*settings.check, *settings.final_check), (settings.metric or "",))
    )
    held = of_checks if contract.four_rules and not settings.allow_test_changes else []
    # Protecting all of a package.json would bar every new dependency.
    manifests = {path for path in (*of_checks, *of_metric) if Path(path).name == "package.json"}
    if manifests.intersection(of_metric):
        yield "Warning: the agent can change the metric's script in package.json. Give --metric its command instead."
    if free := sorted({*of_checks, *of_metric}.difference(held, manifests))[:5]:
        yield f"Warning: the gate runs {', '.join(free)}, which is not protected from the agent. Add: {_protect(free)}"
    if scripts := list(filter(is_code, held))[:5]:
        yield (
            f"A check runs {', '.join(scripts)}, so it counts as one of your tests. If the agent is to work on it, add "
            f"--allow-test-changes. To forbid any change: {_protect(scripts)}"
        )


def _protect(paths: list[str]) -> str:
    return " ".join(f"--protect /{path}" for path in paths)
