"""The base of everything that is stored."""

from pydantic import BaseModel, ConfigDict

FORMAT = 1


class Record(BaseModel):
    # Hooks start afresh for every turn, so a model pays for its schema only when it is used.
    model_config = ConfigDict(frozen=True, defer_build=True)
