"""The base of everything that is stored."""

from pydantic import BaseModel, ConfigDict

from perpetuum.core.errors import Refused

FIRST_FORMAT = 1
FORMAT = 2
"""The newest that this version reads."""


class Record(BaseModel):
    # Hooks start afresh for every turn, so a model pays for its schema only when it is used.
    model_config = ConfigDict(frozen=True, defer_build=True)


class Part(Record):
    """A record that lies in many others, and that every hook needs. Built at once, its schema serves them all."""

    model_config = ConfigDict(defer_build=False)


def require_known_format(stored_format: int, path: object) -> None:
    if stored_format > FORMAT:
        raise too_new(path, f"has format {stored_format}, and this perpetuum reads up to {FORMAT}")


def too_new(path: object, what: str) -> Refused:
    return Refused(f"{path} {what}. It was left untouched. Update perpetuum.")
