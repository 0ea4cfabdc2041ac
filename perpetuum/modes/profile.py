"""A delivery profile: the stages of a delivery, who works in each, and where the owner approves."""

import tomllib

from pydantic import ConfigDict, Field

from perpetuum.core.contract import Contract
from perpetuum.core.record import Record

DEFAULT = "build"
LOCKED_AS = "profile.toml"


class Stage(Record):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1, str_max_length=2000)

    name: str
    goal: str
    """What must be true of the repository when the stage is over."""
    worker: str
    """Who does its tickets, and how."""
    approval: bool = False
    """The owner must approve it before anything else starts."""


class Profile(Record):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1, str_max_length=2000)

    summary: str
    supervisor: str
    stages: tuple[Stage, ...] = Field(min_length=1)


def profile_of(contract: Contract) -> Profile:
    return Profile.model_validate(tomllib.loads(contract.prompts[LOCKED_AS]))
