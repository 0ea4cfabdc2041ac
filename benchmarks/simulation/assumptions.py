"""What the simulation takes as given. Each field is an option of scripts/simulate."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from perpetuum.core.plan import MOST_OPEN_UNITS
from perpetuum.core.rate_limiter import MOST_PER_HOUR

Chance = Annotated[float, Field(ge=0, lt=1)]


class Assumptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    turn: float = Field(default=300, ge=1, description="Seconds of a turn, the judge included")
    spread: Chance = Field(default=0.5, description="Share by which a turn may be shorter or longer")
    suite: float = Field(default=120, ge=0, description="Seconds of one run of the suite")
    overhead: float = Field(default=5, ge=0, description="Seconds of git and Temporal for each job")
    merge: float = Field(default=0.1, ge=0, description="Seconds of git for each item that the queue merges")
    iterations: int = Field(default=3, ge=1, description="Kept iterations that an item needs")
    claim_runs: int = Field(default=2, ge=0, description="Further runs of the suite for a claim")
    fail_rate: Chance = Field(default=0.15, description="Share of attempts that fail their gate")
    red_rate: Chance = Field(default=0.02, description="Share of finished items that are red on the tip")
    conflict_rate: Chance = Field(default=0.0005, description="Chance that two given items conflict")
    loss_rate: Chance = Field(default=0.01, description="Share of jobs whose machine is lost")
    loss_delay: float = Field(default=60, ge=0, description="Seconds that a lost machine costs beyond its turn")
    open_items: int = Field(default=MOST_OPEN_UNITS, ge=1, description="Open items that the plan is kept filled to")
    max_per_hour: int = Field(default=0, ge=0, le=MOST_PER_HOUR, description="Turns an hour, or 0 for no limit")
    warm_up: float = Field(default=8, ge=0, description="Hours before the measuring starts")
    hours: float = Field(default=24, ge=0.1, description="Hours that are measured")
    seed: int = Field(default=1, description="Seed of every random draw")
