"""What comes back from one turn of an agent, whichever host ran it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from perpetuum.core.record import Part, Record

Role = Literal["worker", "planner", "judge"]
OutageKind = Literal["usage_limit", "spend_limit", "overload", "network", "context", "auth", "billing", "crash"]


class Spend(Part):
    """None means that the host gave no figure."""

    tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Spend") -> "Spend":
        tokens = self.tokens if other.tokens is None else (self.tokens or 0) + other.tokens
        cost = self.cost_usd if other.cost_usd is None else (self.cost_usd or 0) + other.cost_usd
        return Spend(tokens=tokens, cost_usd=cost)

    def __neg__(self) -> "Spend":
        return Spend(tokens=self.tokens and -self.tokens, cost_usd=self.cost_usd and -self.cost_usd)

    @property
    def is_used_up(self) -> bool:
        """Of an allowance."""
        return any(figure is not None and figure <= 0 for figure in (self.tokens, self.cost_usd))


class Outage(Record):
    """An error of the host or its API, classed from the host's error fields alone."""

    kind: OutageKind
    message: str
    resets_at: datetime | None = None

    @property
    def crash(self) -> bool:
        """A fresh process may get past it, and waiting will not."""
        return self.kind in ("crash", "context")

    @property
    def words(self) -> str:
        return self.kind.replace("_", " ")

    @property
    def passes(self) -> bool:
        """Waiting cures it."""
        return self.kind in ("usage_limit", "spend_limit", "overload", "network")


class Absence(Record):
    """Why a host or model is passed over for a --fallback, and until when."""

    outage: Outage
    until: datetime
    in_a_row: int = 1


@dataclass(frozen=True)
class Turn:
    message: str = ""
    """The agent's final message."""
    spend: Spend = field(default_factory=Spend)
    outage: Outage | None = None
    structured: dict[str, Any] | None = None
    """The answer to a schema, if one was asked for and given."""
    denied: tuple[str, ...] = ()
    """For each tool that the host denied, the value of `--allow` that would let it through."""
    cut_off: str | None = None
    """Why the watchdog ended the turn, if it did."""
    wrote_unasked: bool = False
    """It was only to read, and has shown a call of another kind that nobody had granted."""


class OpenCall(Record):
    """An agent process whose spend is not counted yet."""

    host: str
    evidence: str
    """The folder of its output, relative to the loop's."""
    allowance: Spend = Spend()
    """Its share of what is left of the budget, which no call beside it may count on."""
