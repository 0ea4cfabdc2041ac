"""Turns what people type, on a command line or in a file, into settings."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from difflib import get_close_matches
from typing import Literal, get_args, get_origin

from perpetuum.core.contract import Settings
from perpetuum.core.durations import parse_duration, show_duration
from perpetuum.core.errors import Refused
from perpetuum.core.rate_limiter import MOST_PER_HOUR
from perpetuum.core.roster import fallback_named

KEYS = tuple(Settings.model_fields)
FIXED = frozenset(
    {"mode", "recipe", "name", "worktree", "branch", "task_file", "input", "profile", "fix", "dir", "tickets", "pr"}
)
"""What makes a loop the loop it is. Nothing changes these after the start."""
ALLOWANCES = ("allow_domain", "allow_write")

_MOST = {"max_per_hour": MOST_PER_HOUR, "webhook": 65535, "workers": 1000}
MOST_WORKERS_HERE = 64
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_DISPLACES = {"agent_acp": ("agent_command", "host"), "agent_command": ("agent_acp",), "host": ("agent_acp",)}
_OPPOSITE = {"minimize": "maximize", "maximize": "minimize"}


def option(key: str) -> str:
    return "--" + key.replace("_", "-")


def key_named(name: str) -> str:
    key = name.strip().lstrip("-").replace("-", "_").lower()
    if key not in KEYS:
        raise Refused(f"There is no setting {name!r}. {suggestion(key, KEYS) or 'See `perpetuum run --help`.'}")
    return key


def suggestion(name: str, known: Iterable[str]) -> str:
    names = list(known)
    nearest = [each for each in names if len(name) > 4 and each.startswith(name)] or get_close_matches(name, names, 1)
    return f"Did you mean {nearest[0]}?" if nearest else ""


def kind_of(key: str) -> type:
    """bool, int, float, timedelta, str, or tuple for one that may be repeated."""
    annotation = Settings.model_fields[key].annotation
    kinds = (get_origin(annotation), annotation, *get_args(annotation))
    return next((kind for kind in (tuple, bool, int, float, timedelta) if kind in kinds), str)


def choices_of(key: str) -> tuple[str, ...]:
    annotation = Settings.model_fields[key].annotation
    return next((get_args(each) for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal), ())


def parse_value(key: str, raw: object) -> object:
    """`raw` is text, or a value from TOML. Raises ValueError with the cause."""
    kind = kind_of(key)
    if kind is tuple:
        texts = tuple(_text(each) for each in (raw if isinstance(raw, list | tuple) else [raw]) if each != "")
        return tuple(fallback_named(text).name for text in texts) if key == "fallback" else texts
    if raw == "" and Settings.model_fields[key].default is None:
        return None
    if kind is str:
        return _ADDRESSES[key](_text(raw)) if key in _ADDRESSES else _choice(key, _text(raw))
    if kind is timedelta:
        return parse_duration(str(raw))
    if kind is bool:
        if str(raw).lower() not in _SWITCH:
            raise ValueError(f"{raw!r} is neither true nor false.")
        return _SWITCH[str(raw).lower()]
    return _number(key, str(raw), whole=kind is int)


def _text(raw: object) -> str:
    if not isinstance(raw, str):
        raise ValueError(f"{raw!r} is not text. Put it in quotes.")
    if not raw.strip() or "\0" in raw:
        raise ValueError(f"{raw!r} is blank, or holds a NUL character.")
    return raw


def server_address(text: str) -> str:
    found = re.fullmatch(r"(?:\w[\w.-]*|\[[\da-fA-F:]+]):(\d{1,5})", text.strip(), re.ASCII)
    if not (found and 0 < int(found[1]) <= 65535):
        raise ValueError(f"{text!r} is not HOST:PORT. Write it like localhost:7233, with no scheme.")
    return found[0]


def remote_address(text: str) -> str:
    if re.search(r"://[^/]*:[^/]*@|^https?://[^/]*@", text):
        raise ValueError("The URL holds a login, which agents could read. Leave that to git's credential helper.")
    if text.strip().startswith("-") or not text.strip().isprintable():
        raise ValueError(f"{text!r} is not the URL of a git repository.")
    return text.strip()


_ADDRESSES = {"fleet": server_address, "fleet_remote": remote_address}


def _choice(key: str, text: str) -> str:
    if not (choices := choices_of(key)):
        return text
    if text.lower() not in choices:
        raise ValueError(f"{text!r} is not one of {', '.join(choices)}.")
    return text.lower()


def _number(key: str, text: str, *, whole: bool) -> float:
    try:
        number = int(text) if whole else float(text.removeprefix("$").removesuffix("%"))
    except ValueError:
        raise ValueError(f"{text!r} is not a {'whole ' * whole}number.") from None
    if key == "target" and math.isfinite(number):
        return number
    if not number >= 0:
        raise ValueError(f"{text} is not a number from 0 up.")
    if number > (most := _MOST.get(key, 10**15)):
        raise ValueError(f"{text} is more than {most:,}, which is the most.")
    return number


def show_value(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(repr, value)) or "none"
    if isinstance(value, timedelta):
        return show_duration(value) if value else "none"
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def overlay(settings: Settings, values: Mapping[str, object]) -> Settings:
    opposites = {other: False for key, other in _OPPOSITE.items() if values.get(key)}
    displaced = {other: None for key, others in _DISPLACES.items() if values.get(key) for other in others}
    displaced |= {"fleet_remote": None} if values.get("fleet", "") is None else {}
    return settings.model_copy(update={**opposites, **displaced, **values})


def require_coherent(settings: Settings) -> None:
    """Refuses settings that contradict each other, or of which one would be ignored."""
    if settings.minimize and settings.maximize:
        raise Refused("--minimize and --maximize contradict each other. Give one of them.")
    if settings.metric and not (settings.minimize or settings.maximize):
        raise Refused("--metric needs a direction. Add --minimize or --maximize.")
    needs = dict.fromkeys(("minimize", "maximize", "min_delta", "target", "plateau"), "metric")
    needs |= {"junit": "check", "input": "recipe", "fleet_remote": "fleet"}
    for key, needed in (needs | dict.fromkeys(ALLOWANCES, "sandbox")).items():
        if getattr(settings, key) != Settings.model_fields[key].default and not getattr(settings, needed):
            raise Refused(f"{option(key)} has no effect without {option(needed)}. Add that, or leave it out.")
    if settings.hidden and not settings.has_checks:
        raise Refused("--hidden needs a --check that runs those tests. Add that, or leave it out.")
    if settings.hidden and settings.no_clean_copy:
        raise Refused("--hidden lays its tests over a clean copy, which --no-clean-copy forbids. Give one of them.")
    _require_one_agent(settings)
    _require_items_to_share(settings)
    if settings.tickets and settings.mode != "backlog":
        raise Refused(f"--tickets fills a backlog, so it cannot go with --mode {settings.mode}. Leave that out.")
    if settings.tickets and not settings.poll:
        raise Refused("--poll needs a duration above zero, such as 5m.")
    if settings.fix and settings.mode != "verify":
        raise Refused("--fix has no effect without --mode verify. Add that, or leave it out.")


def _require_items_to_share(settings: Settings) -> None:
    if not settings.workers:
        raise Refused("--workers takes a number from 1 up.")
    if settings.workers > MOST_WORKERS_HERE and not settings.fleet:
        raise Refused(f"--workers: {settings.workers} is more than {MOST_WORKERS_HERE}, the most without --fleet.")
    if (settings.workers > 1 or settings.fleet) and settings.mode in ("task", "verify"):
        name = "--workers" if settings.workers > 1 else "--fleet"
        raise Refused(f"{name} shares out the items of a plan. Add --mode backlog, explore or deliver.")


def _require_one_agent(settings: Settings) -> None:
    if settings.agent_acp and (settings.agent_command or settings.host):
        other = "--host" if settings.host else "--agent-command"
        raise Refused(f"--agent-acp and {other} each name the agent. Give one of them.")
    if not settings.agent_acp and any(fallback_named(text).host == "acp" for text in settings.fallback):
        raise Refused("--fallback acp:MODEL is for another model of an --agent-acp. Add that, or name a host.")
