"""inbox.md. Its `Seen` maps each Pending line to why it was refused, or to nothing once it is carried out."""

from collections import Counter

from perpetuum.core.errors import Refused
from perpetuum.core.patterns import pattern
from perpetuum.core.plan import MOST_OPEN_UNITS
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.steering.document import Document
from perpetuum.steering.markdown import Item, escape, items
from perpetuum.steering.orders import MOST_MAIL, NoRoom, carry_out
from perpetuum.steering.reading import Reading

NAME, OPEN, CLOSED = "inbox.md", "Pending", "Processed"
PROCESSED_KEPT = 30
_OURS = pattern(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC\b")
_VERB = pattern(r"\W*(SKIP|PRIORITI[SZ]E|ADD|DIRECTION|NOTE|STOP|WITHDRAW)\b")


def shown(state: State) -> object:
    return (
        len(state.directions),
        len(state.mail) >= MOST_MAIL,
        sum(unit.open for unit in state.plan.units) >= MOST_OPEN_UNITS,
    )


def process(reading: Reading, text: str, *, by_command: bool) -> str:
    result = carry_out(reading, text, by_command=by_command)
    entry = f"- {reading.now:%Y-%m-%d %H:%M} UTC: {escape(one_line(text, 4000))} → {escape(result)}"
    reading.processed = [*reading.processed, entry][-PROCESSED_KEPT:]
    return result


def revise(document: Document, reading: Reading) -> None:
    read, left = Counter[str](), Counter[str]()
    for item in _orders(items(document.open) + items(document.appended)):
        text = "\n".join(item.parts)
        read[text] += 1
        key = f"{read[text]} {text}"
        # A refused line is not tried again, or a mistyped id would strike whichever item gets it later.
        refusal = reading.base.get(key)
        if refusal is None:
            try:
                process(reading, text, by_command=False)
                refusal = ""
            except NoRoom as error:
                reading.problems.append((item.head.number, str(error)))
                continue
            except Refused as error:
                refusal = str(error)
        reading.seen[key] = refusal
        if refusal:
            left[text] += 1
            reading.written[f"{left[text]} {text}"] = refusal
            reading.problems.append((item.head.number, refusal))
        else:
            document.replace(item.lines)
    for line in document.above:
        if line.text and not line.level and (line.bullet or _VERB.match(line.text)):
            reading.problems.append((line.number, f"This line is not read. Move it under '## {OPEN}'."))
    ours = [item for item in items(document.closed) if _OURS.match(item.head.text)]
    document.fill(CLOSED, [Item([item.head]) for item in ours], [[entry] for entry in reading.processed])


def _orders(found: list[Item]) -> list[Item]:
    """An indented line belongs to the one above, unless it has a verb of its own."""
    orders: list[Item] = []
    for item in found:
        for line in item.lines:
            if line is item.head or _VERB.match(line.text):
                orders.append(Item())
            orders[-1].lines.append(line)
    return orders
