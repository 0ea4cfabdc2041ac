"""The plan's part of the state, and its rules that hold for the owner and for every mode."""

import re
from collections.abc import Iterable

from pydantic import Field

from perpetuum.core.events import Planned
from perpetuum.core.record import Part
from perpetuum.core.text import one_line, words
from perpetuum.core.work import Unit

MOST_OPEN_UNITS = 500
TITLE_BYTES = 1000


class PlanState(Part):
    units: tuple[Unit, ...] = ()
    mode_state: dict[str, str] = Field(default_factory=dict)
    """As stored; `modes/typed.py` gives it its type. Each cycle starts with none."""

    def after(self, change: Planned) -> "PlanState":
        units = self.units
        if change.units or change.order:
            by_id = {unit.id: unit for unit in (*units, *change.units)}
            units = tuple(({key: by_id[key] for key in change.order if key in by_id} | by_id).values())
        return self.model_copy(update={"units": units, "mode_state": self.mode_state | change.memo})


def title_key(title: str) -> str:
    """Equal for titles that differ only in case, spacing and punctuation. "C++" is not "C#", nor "<" ">"."""
    return " ".join(re.findall(r"\w+[+#]*|[<>=]", title.casefold().replace("\\", ""))) or words(title)


def new_units(plan: PlanState, items: Iterable[Unit | str], prefix: str = "P") -> tuple[Unit, ...]:
    """The items whose titles the plan has never held, under fresh ids, until MOST_OPEN_UNITS are open.

    A dependency on the id that an item came with follows that item to its id in the plan.
    """
    ids = {title_key(unit.title): unit.id for unit in plan.units}
    numbers = (re.fullmatch(rf"{re.escape(prefix)}(\d+)", unit.id) for unit in plan.units)
    last = max((int(number[1]) for number in numbers if number), default=0)
    room = MOST_OPEN_UNITS - sum(unit.open for unit in plan.units)
    fresh: list[Unit] = []
    renamed = {}
    for item in items:
        unit = Unit(id="", title=item) if isinstance(item, str) else item
        title = one_line(unit.title, TITLE_BYTES)
        key = title_key(title)
        if title and key not in ids and (room > 0 or not unit.open):
            ids[key] = f"{prefix}{last + len(fresh) + 1}"
            fresh.append(unit.model_copy(update={"id": ids[key], "title": title}))
            room -= unit.open
        if key in ids:
            renamed[unit.id] = ids[key]
    return tuple(
        unit.model_copy(update={"depends_on": tuple(renamed.get(each, each) for each in unit.depends_on)})
        for unit in fresh
    )
