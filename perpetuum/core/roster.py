"""Which host and model take a role, and who stands in while they are at a limit or down."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, get_args

from perpetuum.core.contract import Host, Settings
from perpetuum.core.turn import Absence, Outage, Role
from perpetuum.core.waits import stated_reset

FALLBACK_HOSTS = (*get_args(Host), "acp")
FIRST_REST = timedelta(minutes=5)
LONGEST_REST = timedelta(minutes=30)
"""Where no reset is stated. A try at a host that is down takes a minute from the one that works."""


class Player(NamedTuple):
    host: str
    model: str | None = None
    effort: str | None = None

    @property
    def name(self) -> str:
        return f"{self.host}:{self.model}" if self.model else self.host


def fallback_named(text: str) -> Player:
    """Raises ValueError with the cause. A model's name may hold a colon too."""
    host, _, model = (part.strip() for part in text.partition(":"))
    if host.lower() not in FALLBACK_HOSTS:
        raise ValueError(f"{host!r} is no host. Write HOST or HOST:MODEL, with one of {', '.join(FALLBACK_HOSTS)}.")
    return Player(host.lower(), model or None)


def for_turn(settings: Settings, host: str, role: Role = "worker") -> list[Player]:
    """In the order in which they are tried. `host` is the driver's."""
    model = settings.planner_model if role == "planner" else None
    return _with_fallbacks(settings, Player(settings.own_agent or host, model or settings.model, settings.effort))


def for_verdict(settings: Settings, host: str) -> list[Player]:
    like_worker = Player(host, settings.model, settings.effort) if settings.judge_host in (None, host) else Player(host)
    judge = Player(
        settings.judge_host or settings.own_agent or host,
        settings.judge_model or like_worker.model,
        settings.judge_effort or like_worker.effort,
    )
    return _with_fallbacks(settings, judge)


def _with_fallbacks(settings: Settings, first: Player) -> list[Player]:
    """Each host has its own words for effort."""
    others = (fallback_named(text) for text in settings.fallback)
    alike = (each._replace(effort=first.effort) if each.host == first.host else each for each in others)
    return list(dict.fromkeys((first, *alike)))


def free(players: Sequence[Player], absent: Mapping[str, Absence], now: datetime) -> Player | None:
    return next((each for each in players if each.name not in absent or absent[each.name].until <= now), None)


def soonest_back(players: Sequence[Player], absent: Mapping[str, Absence]) -> Player:
    """Of players who are all absent. Nobody waits for one that is broken."""
    awaited = (each for each in players if absent[each.name].outage.passes)
    return min(awaited, key=lambda each: absent[each.name].until, default=players[0])


def up_next(players: Sequence[Player], absent: Mapping[str, Absence], now: datetime) -> Player:
    return free(players, absent, now) or soonest_back(players, absent)


def absence_after(outage: Outage, earlier: Absence | None, now: datetime) -> Absence:
    """Several workers may meet one outage, which then counts once."""
    in_a_row = earlier.in_a_row + (earlier.until <= now) if earlier else 1
    until = stated_reset(outage, now) or now + min(FIRST_REST * 2 ** min(in_a_row - 1, 10), LONGEST_REST)
    return Absence(outage=outage, until=until, in_a_row=in_a_row)
