"""What the whole evaluation may still spend."""

from dataclasses import dataclass, field

from perpetuum.core.turn import Spend
from perpetuum.engine.spending import ASSUMED_USD_PER_TOKEN


@dataclass
class Budget:
    max_cost: float | None = None
    max_tokens: int | None = None
    spent: Spend = field(default_factory=Spend)

    @property
    def cost_left(self) -> float | None:
        return None if self.max_cost is None else self.max_cost - (self.spent.cost_usd or 0)

    @property
    def tokens_left(self) -> int | None:
        return None if self.max_tokens is None else self.max_tokens - (self.spent.tokens or 0)

    @property
    def is_used_up(self) -> bool:
        return any(left is not None and left <= 0 for left in (self.cost_left, self.tokens_left))

    def charge(self, spend: Spend) -> None:
        """A call that was cut off names no cost, so it is charged an estimate."""
        if self.max_cost is not None and spend.tokens and spend.cost_usd is None:
            spend = Spend(tokens=spend.tokens, cost_usd=spend.tokens * ASSUMED_USD_PER_TOKEN)
        self.spent += spend
