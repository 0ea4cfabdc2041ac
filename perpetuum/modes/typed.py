"""What modes remember, as typed records. The journal holds each field as text, and a default as no text."""

from collections.abc import Mapping
from typing import Self

from perpetuum.core.events import Planned
from perpetuum.core.record import Record
from perpetuum.core.state import State
from perpetuum.core.work import Unit


class Typed(Record):
    @classmethod
    def parse(cls, stored: Mapping[str, str]) -> Self:
        return cls.model_validate({key: text for key, text in stored.items() if text})

    def stored(self) -> dict[str, str]:
        """Only the fields that were given, so that a record can stand for a change."""
        fields = type(self).model_fields
        return {
            key: "" if value == fields[key].default else str(value)
            for key, value in self
            if key in self.model_fields_set
        }


class ModeState(Typed):
    """What every mode with a queue remembers. Each adds its own."""

    revivals: int | None = None
    """As many as it has seen; None at the start of a cycle."""
    misread: int = 0
    """Answers in a row that could not be used."""
    problem: str = ""
    awaits: str = ""
    """The id of the question that planning waits for."""

    @classmethod
    def of(cls, state: State) -> Self:
        return cls.parse(state.plan.mode_state)

    def noted(self, *units: Unit, progress: bool = False) -> Planned:
        return Planned(units=units, memo=self.stored(), progress=progress)


class Facts(Typed):
    """What is remembered of one unit."""

    description: str = ""
    tries: int = 0
    """Turns since its last kept change."""
    obstacle: str = ""
    gaps: str = ""
    """What the judge found missing in its last claim."""
    objections: int = 0
    """How often it was closed in a slot, and that did not stand."""
    awaits: str = ""
    """The id of a question that another unit asked first."""
    green: bool = False
    """Every check has to pass for it."""
    commit: str = ""
    files: str = ""
    prove: bool = False
    """It is said to need no change, which takes evidence."""
    evidence: str = ""
    tree: str = ""
    """What the evidence or the verdict holds for."""
    judged: bool = False
    held: bool = False
    """It was proven on an earlier tree, so it may be tried again together with others."""
    fixes: int = 0
    rework: str = ""
    reworks: int = 0
    follows: str = ""
    """The id of the unit that it reworks, where each has a branch of its own."""
    cycle: int = 0
    feedback: str = ""
    """What CI or a reviewer wants of its pull request."""
    unshown: bool = False
    """It is done, but has no commit that the gate could examine."""
    left: bool = False
    """Its ticket is no longer listed."""

    @classmethod
    def of(cls, unit: Unit) -> Self:
        return cls.parse(unit.facts)

    def onto(self, unit: Unit) -> Unit:
        return unit.model_copy(
            update={"facts": {key: text for key, text in (unit.facts | self.stored()).items() if text}}
        )
