"""Draws up a contract from the command line, perpetuum.toml and a recipe, and refuses one that cannot be kept."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path

from perpetuum.cli import sandboxing
from perpetuum.cli.context import Context
from perpetuum.cli.package import settings_files, typed_package, with_typed_patterns
from perpetuum.cli.settings_file import FILE_BYTES, parse_table
from perpetuum.core import roster
from perpetuum.core.contract import SETTINGS_FILE, Contract, Settings
from perpetuum.core.errors import Refused
from perpetuum.core.options import overlay, require_coherent
from perpetuum.execution import tokens
from perpetuum.hosts.base import Agent
from perpetuum.hosts.table import HOSTS, PRESETS, agent_of, installed_hosts
from perpetuum.recipes.library import load_recipe, locked_prompts
from perpetuum.store import catalog
from perpetuum.system.files import read_text

COMMAND_LINE = "the command line"


def draft(context: Context, task: str, given: Mapping[str, object], *, in_session: bool = False) -> Contract:
    """`in_session`: it is to run in the session that it was typed in, if it can."""
    root = context.place.root
    layers = settings_files(context, given)
    stated = reduce(overlay, layers.values(), Settings())
    layers[COMMAND_LINE] = as_meant(context, given, stated.dir)
    stated = overlay(stated, layers[COMMAND_LINE])
    recipe = load_recipe(root, stated.recipe) if stated.recipe else None
    if recipe:
        origin = f"the recipe {recipe.name}"
        of_recipe = recipe.globs_filled(parse_table(recipe.settings, origin), stated.input)
        layers = {origin: as_meant(context, of_recipe, stated.dir)} | layers
    settings, sources = Settings(), dict[str, str]()
    for source, values in layers.items():
        settings, sources = overlay(settings, values), sources | dict.fromkeys(values, source)
    if settings.tickets and "mode" not in sources:
        settings, sources = overlay(settings, {"mode": "backlog"}), sources | {"mode": "--tickets"}
    if not settings.worktree and (cause := _needs_a_worktree(settings, in_session=in_session)):
        settings, sources = overlay(settings, {"worktree": True}), sources | {"worktree": cause}
    task = _task(task, settings, context.cwd if "task_file" in given else root, both_typed="task_file" in given)
    tokens.withhold_for(settings)
    about = task or (recipe.name if recipe else "")
    if settings.tickets:
        from perpetuum.cli import tickets

        standard, named = tickets.task_for(settings.tickets), tickets.name_for(settings.tickets)
        task, about = (task, about) if about else (standard, named)
    name = _name(context, settings.name, about)
    if recipe:
        task = recipe.task_for(task, settings)
    if not task.strip():
        raise Refused(f'There is no task. Give one: {context.command("run")} "TASK"')
    require_coherent(settings)
    settings = settings.model_copy(update=located(context, {"hidden": settings.hidden}, typed="hidden" in given))
    beside = context.cwd if "allow_write" in given else (root / sources.get("allow_write", SETTINGS_FILE)).parent
    settings = overlay(settings, sandboxing.allowances(context, dict(settings), beside))
    prompts = locked_prompts(root, recipe, settings)
    return Contract(
        name=name,
        task=task,
        settings=settings,
        sources=sources,
        prompts=prompts,
        created_at=context.clock.now(),
        four_rules=True,
    )


def _needs_a_worktree(settings: Settings, *, in_session: bool) -> str | None:
    """The option that it needs one for."""
    in_runner = not in_session or settings.triggered or settings.sandbox
    causes = {
        "--fix": settings.fix,
        "--workers": settings.workers > 1,
        "--pr": settings.pr,
        "--fleet": settings.fleet,
        "--tickets": settings.tickets,
        "--mode backlog": settings.mode == "backlog" and in_runner,
    }
    return next((cause for cause, holds in causes.items() if holds), None)


def as_meant(context: Context, typed: Mapping[str, object], package: str | None) -> dict[str, object]:
    """With --dir and the patterns from the checkout's top folder. `package` holds unless --dir is among them."""
    if "dir" in typed:
        typed = {**typed, "dir": (package := typed_package(context, typed["dir"]))}
    return with_typed_patterns(context, typed, package)


def located(context: Context, values: Mapping[str, object], *, typed: bool = True) -> dict[str, object]:
    """With the whole paths of --hidden and --allow-write, which are then the same from any folder."""
    values = {**values, **sandboxing.allowances(context, values, context.cwd)}
    if not values.get("hidden"):
        return dict(values)
    folder = ((context.cwd if typed else context.place.root) / Path(str(values["hidden"])).expanduser()).resolve()
    if not folder.is_dir() or not any(path.is_file() for path in folder.rglob("*")):
        raise Refused(f"--hidden takes a folder with tests in it, and {folder} is none.")
    if folder.is_relative_to(context.place.root) or context.place.root.is_relative_to(folder):
        raise Refused(f"The agent would find the tests in {folder}. Give --hidden a folder outside the repository.")
    return {**values, "hidden": str(folder)}


def _task(typed: str, settings: Settings, folder: Path, *, both_typed: bool) -> str:
    if typed and both_typed:
        raise Refused("There is both a task and --task-file. Give one of them.")
    if len(typed.encode(errors="replace")) > FILE_BYTES:
        raise Refused(f"The task is larger than {FILE_BYTES:,} bytes. Put the detail in a file, and point to it.")
    if typed or not settings.task_file:
        return typed.encode(errors="replace").decode()
    path = named_file(folder, settings.task_file)
    if not (text := read_text(path, FILE_BYTES).strip()):
        raise Refused(f"{path} is empty. Write the task in it.")
    return text


def named_file(folder: Path, typed: str) -> Path:
    """The hosts complete a file's name after an @."""
    path = folder / Path(typed).expanduser()
    return path if path.exists() else folder / Path(typed.removeprefix("@")).expanduser()


def _name(context: Context, wanted: str | None, task: str) -> str:
    if wanted is None:
        return catalog.free_name(context.place, task)
    if not catalog.NAME.fullmatch(wanted):
        raise Refused(f"{wanted!r} cannot name a loop. Use up to 60 letters, digits, - and _, such as night-1.")
    if catalog.exists(context.place, wanted):
        raise Refused(f"A loop named {wanted} exists already. To continue it, give no task; else another --name.")
    return wanted


def worker_host(settings: Settings, likeliest: str | None) -> str:
    """For a runner."""
    if settings.own_agent:
        return settings.own_agent
    installed = installed_hosts()
    if settings.fleet and likeliest in (*HOSTS, *PRESETS):  # Whatever this machine has.
        return settings.host or likeliest
    return settings.host or (likeliest if likeliest and likeliest in installed else next(iter(installed or HOSTS)))


def require_programs(settings: Settings, kind: str, host: str) -> None:
    if settings.fleet and settings.mode == "backlog":  # No agent runs on this machine.
        if settings.sandbox:
            sandboxing.require_sandbox([])
        return
    if kind != "session" and not (settings.own_agent or settings.host or installed_hosts()):
        raise Refused("Neither `claude` nor `codex` is on PATH. Install one, or name your agent with --agent-command.")
    for agent in _agents(settings, kind, host):
        agent.require()
    for name, effort in {(each.host, each.effort) for each in _players(settings, kind, host) if each.effort}:
        agent_of(settings, name).require_effort(effort)
    if settings.sandbox and kind != "session":
        sandboxing.require_sandbox(_agents(settings, kind, host))


def require_fleet(root: Path, settings: Settings) -> None:
    if settings.fleet:
        from perpetuum.cli.fleet import require_usable

        require_usable(root, settings)


def _players(settings: Settings, kind: str, host: str) -> list[roster.Player]:
    workers = [] if kind == "session" else roster.for_turn(settings, host)
    return workers if settings.judging(kind) == "never" else [*workers, *roster.for_verdict(settings, host)]


def _agents(settings: Settings, kind: str, host: str) -> list[Agent]:
    return [agent_of(settings, name) for name in dict.fromkeys(each.host for each in _players(settings, kind, host))]


def require_workable(settings: Settings, kind: str, host: str) -> None:
    """For a driver of this kind on this host. A budget that nothing measures is refused, never ignored."""
    agents = _agents(settings, kind, host)
    if settings.max_cost and (kind == "session" or not all(agent.reports_cost for agent in agents)):
        raise Refused(
            "--max-cost cannot be kept: it needs `run`, and in each role an agent that reports a cost. "
            "Use --max-tokens or --max-iterations instead, or give --max-cost 0."
        )
    if settings.max_tokens and not all(agent.reports_tokens for agent in agents):
        raise Refused(
            "--max-tokens cannot be kept: an --agent-command reports no tokens. "
            "Use --max-iterations or --max-time instead, or give --max-tokens 0."
        )
    if settings.sandbox:
        sandboxing.require_confinable(settings, None if kind == "session" else agents[0])
        for other in {each.host for each in roster.for_turn(settings, host)} - {agents[0].name}:
            agent_of(settings, other).require_confinable(settings.allow, ())
    if kind == "tick" and settings.webhook:
        raise Refused("--webhook needs a runner that stays. Use `perpetuum run`.")
    if settings.notify:
        from perpetuum.views.sender import require_known

        require_known(settings.notify)
