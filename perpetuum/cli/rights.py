"""What an assistant may do: the agent of a session that has no loop. What is not listed here, the owner types."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from perpetuum.cli.context import Assistant, Context
from perpetuum.cli.retyping import retyped
from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.options import key_named, option
from perpetuum.core.state import State

if TYPE_CHECKING:
    from perpetuum.store.loop import Loop

Given = Mapping[str, Any]

LIMITS = frozenset({"max_iterations", "max_time", "max_tokens", "max_cost", "check_in", "stall_after", "max_per_hour"})
"""It may lower these, and change no other setting of a loop that has run."""
COVERED_BY_A_YES = LIMITS | frozenset(
    """
    task_file completion_promise mode recipe input profile fix name workers tickets session_expiry auto_resume
    check final_check hidden check_timeout junit copy protect scope max_files repairs
    metric minimize maximize min_delta target plateau judge judge_host judge_model
    branch worktree setup dir signoff sandbox allow_domain allow_write host model allow turn_timeout idle_timeout
    planner_model effort judge_effort fallback
    every cron when poll webhook notify notify_command
    """.split()  # noqa: SIM905
)
"""What a new loop may have. The rest gives a consent, waives a rule of the gate or gets round the consent guard."""


class Right(NamedTuple):
    objection: Callable[[Context, Given], str | None] = lambda context, given: None
    """What this call would do that only the owner may."""
    steers: Callable[[Given], bool] = lambda given: True
    in_hook: bool = True
    """Otherwise it is left to the agent's shell, under the host's permissions and sandbox."""


def _nudge(context: Context, given: Given) -> str | None:
    from perpetuum.modes.table import MODES
    from perpetuum.steering.orders import is_skip

    frozen = MODES[context.loop(given["name"]).settings.mode].skips_need_command
    return "drop a criterion" if frozen and is_skip(" ".join(given["text"])) else None


def _answer(context: Context, given: Given) -> str | None:
    from perpetuum.steering.answers import id_meant, needs_command

    wanted = id_meant(given["question"])
    questions = (each for each in context.loop(given["name"]).state.open_questions if each.id == wanted)
    return f"answer {wanted}, which asks for consent or approval" if any(map(needs_command, questions)) else None


def _resume(context: Context, given: Given) -> str | None:
    state = context.loop(given["name"]).state
    return "start a loop that has never run without a yes to its contract" if not state.driver else _going_on(state)


def _config(context: Context, given: Given) -> str | None:
    from perpetuum.cli.options import given_values

    if not given["value"]:
        return None
    key, settings = key_named(given["key"]), context.loop(given["name"]).settings
    if key not in LIMITS:
        return f"change {option(key)}"
    return _loosening(settings, settings.model_copy(update=given_values({key: " ".join(given["value"])})))


def _setup(context: Context, given: Given) -> str | None:
    """The new file would count as the worker's edit of what is protected."""
    from perpetuum.store.catalog import active_loop

    loop = active_loop(context.place, context.clock)
    return f"write settings while loop {loop.name} works here" if loop and loop.state.guards_agent else None


def _doctor(context: Context, given: Given) -> str | None:
    """The owner's keys would go to the address that the agent names."""
    return "name a fleet" if given["fleet"] or given["fleet_remote"] else None


def _board(context: Context, given: Given) -> str | None:
    return "open the web board, whose address gives all of the owner's rights" if given["web"] else None


def _in_this_session(context: Context, given: Given) -> str | None:
    return None if given["dry_run"] else "start a loop in this session"


def _unless_dry(given: Given) -> bool:
    return not given["dry_run"]


_READS = Right(steers=lambda given: False)
_IN_THE_SHELL = _READS._replace(in_hook=False)
RIGHTS = {
    **dict.fromkeys(("status", "log", "report", "recipes", "help"), _READS),
    "doctor": _READS._replace(objection=_doctor),
    **dict.fromkeys(("restore", "demo", "drive", "send-notices"), _IN_THE_SHELL),
    **dict.fromkeys(("pause", "cancel"), Right()),
    "board": _IN_THE_SHELL._replace(objection=_board),
    "setup": _IN_THE_SHELL._replace(objection=_setup),
    "nudge": Right(_nudge),
    "answer": Right(_answer),
    "resume": Right(_resume),
    "config": Right(_config, steers=lambda given: bool(given["value"])),
    "loop": Right(_in_this_session, steers=_unless_dry),
    "run": Right(steers=_unless_dry),  # Its contract decides: see `objection_to`.
}


def require_allowed(context: Context, assistant: Assistant, call: click.Context) -> None:
    name, right = str(call.command.name), RIGHTS.get(str(call.command.name))
    assistant.call, assistant.steers = retyped(call), right is None or right.steers(call.params)
    if assistant.steers:
        context.require_owner()  # A loop's own agent gets its own refusal.
    if right is None:
        raise refusal(assistant, f"use `{name}`")
    if assistant.steers and assistant.read_only:
        raise refusal(assistant, "steer a loop from a session that may change nothing")
    if what := right.objection(context, call.params):
        raise refusal(assistant, what)


def refusal(assistant: Assistant, what: str) -> Refused:
    return Refused(f"Only the owner may {what}. Nothing was changed. The owner can type this:\n{assistant.for_owner}")


def is_for_a_hook(arguments: Sequence[str]) -> bool:
    """A hook has no sandbox, so it writes no file that the agent names."""
    if not arguments or arguments[0].startswith("-") or any(each.startswith("--html") for each in arguments):
        return False
    return RIGHTS.get(arguments[0], _READS).in_hook


def objection_to(settings: Settings, earlier: "Loop | None", typed_over: Given) -> str | None:
    """For a start that even a yes does not cover.

    `earlier` is the loop that goes on, if it has run. `typed_over` is what perpetuum.toml says of the options given.
    """
    from perpetuum.cli.options import GROUPS

    if earlier:
        return _loosening(earlier.settings, settings) or _going_on(earlier.state)
    for key, value in settings:
        if key not in COVERED_BY_A_YES and value != getattr(Settings(), key):
            return f"start a loop with {option(key)}"
    for key in (*GROUPS["Gate"], *GROUPS["Metric"], "judge", "sandbox"):
        value, stated = getattr(settings, key), typed_over.get(key)
        adds = key in ("check", "final_check", "protect") and set(stated or ()) <= set(value)
        if stated and value != stated and not adds:
            return f"overrule the {option(key)} of perpetuum.toml"
    return None


def _loosening(before: Settings, after: Settings) -> str | None:
    for key, value in after:
        if value == (old := getattr(before, key)):
            continue
        if key not in LIMITS:
            return f"change {option(key)}"
        if not value or (old and value > old):
            return f"raise or remove {option(key)}"
    return None


def _going_on(state: State) -> str | None:
    if state.pause_cause == "check_in":
        return "go on after a check-in"
    if not state.active and any(each.disputed for each in state.workers):
        return "go on now, since that takes what is in the checkout for the owner's work"
    return None
