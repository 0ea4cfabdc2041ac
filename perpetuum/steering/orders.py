"""What one line of the inbox, or one `nudge`, does."""

import re

from perpetuum.core.errors import Refused
from perpetuum.core.events import Planned, Steered
from perpetuum.core.patterns import pattern
from perpetuum.core.plan import MOST_OPEN_UNITS, TITLE_BYTES, new_units, title_key
from perpetuum.core.text import clip, printable, redact, same_words, words
from perpetuum.core.work import Unit
from perpetuum.modes.table import MODES
from perpetuum.steering.reading import Reading

TEXT_BYTES = 4000
DIRECTION_BYTES = 500
MOST_DIRECTIONS = 20
MOST_MAIL = 200

_ORDER = pattern(
    r"(?P<open>[*_`\[]*)(?P<verb>skip|prioriti[sz]e|add|direction|note|stop|withdraw)"
    r"(?P<close>[*_`\]]*(?:\s*[:：](?:[*_`]+(?=\s))?|\s+[-–—](?=\s)|(?=\s)|[.!]*$))\s*(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
_ID = r"#?[A-Za-z]{1,4}-?\d+(?:[.-]\w+)*"
_PROSE = {
    "stop": r"(when|after|once|at|if|as soon as|before|and|only)\b",
    "note": r"(that|how|the|to)\b",
    "direction": r"(is|was|of|looks|seems)\b",
}


class NoRoom(Refused):
    """The same line may be accepted later."""


def checked(text: str, most: int = TEXT_BYTES) -> str:
    if (size := len(text.encode(errors="replace"))) > most:
        raise Refused(f"That is {size:,} bytes, and the limit is {most:,}. Put it in a file, and name the file.")
    if not (text := redact(printable(text)).strip()):
        raise Refused("There is no text. Say what the agent should know.")
    return text


def is_skip(text: str) -> bool:
    order = _ORDER.fullmatch(checked(text))
    return order is not None and order["verb"].lower() == "skip"


def carry_out(reading: Reading, text: str, *, by_command: bool) -> str:
    """Returns what was done. Refused leaves `reading` as it was."""
    text = checked(text)
    if len(reading.state.mail) >= MOST_MAIL:
        raise NoRoom(f"{MOST_MAIL} messages already wait for the agent. Let the loop run first.")
    order = _ORDER.fullmatch(text)
    if not order:
        return _note(reading, text)
    verb, rest = order["verb"].lower(), order["rest"]
    # Without capitals or a colon, the verb may be just the first word of a sentence.
    casual = not (order["verb"].isupper() or order["open"] or order["close"].strip(".!"))
    if verb == "stop" and words(rest.strip(".!")) in ("", "now", "the loop", "loop", "everything"):
        raise Refused("STOP bans an activity, as in STOP editing the docs. To end the loop: perpetuum cancel")
    if not rest:
        raise Refused(f"{verb.upper()} needs something after it.")
    if casual and verb in _PROSE and re.match(_PROSE[verb], rest, re.IGNORECASE):
        return _note(reading, text)
    if verb == "note":
        return _note(reading, rest)
    if verb in ("direction", "stop"):
        return _stand(reading, rest if verb == "direction" else f"Stop {rest}")
    if verb == "withdraw":
        return _withdraw(reading, rest, casual) or _note(reading, text)
    if verb == "add":
        title = text if casual and order["verb"].istitle() else rest
        return _add(reading, title, casual, by_command) or _note(reading, text)
    return _move(reading, verb == "skip", rest, casual, by_command) or _note(reading, text)


def _note(reading: Reading, text: str) -> str:
    reading.record(Steered(mail=(text,)))
    return "The next brief carries it."


def _stand(reading: Reading, text: str) -> str:
    text, standing = checked(" ".join(text.split()), DIRECTION_BYTES), reading.state.directions
    if not any(title_key(text) == title_key(each) for each in standing):
        if len(standing) >= MOST_DIRECTIONS:
            raise NoRoom(f"{MOST_DIRECTIONS} directions stand already. Lift one with WITHDRAW and some of its words.")
        reading.record(Steered(directions=(*standing, text)))
    return "Every brief carries it, until you WITHDRAW it."


def _withdraw(reading: Reading, text: str, casual: bool) -> str | None:
    standing = reading.state.directions
    text = re.sub(r"(?i)^direction\b:?\s*(?=\S)", "", text)
    everything = same_words(text, "all")
    lifted = list(standing) if everything else [standing[index] for index in _matches(text, list(standing))]
    if not lifted and casual:
        return None
    if not lifted or (len(lifted) > 1 and not everything):
        listed = "; ".join(clip(each, 80) for each in lifted or standing) or "none"
        raise Refused(f"WITHDRAW needs the words of exactly one direction, or 'all'. Standing: {listed}.")
    mail = tuple(f"The owner withdrew this standing order: {each}" for each in lifted)
    reading.record(Steered(mail=mail, directions=tuple(each for each in standing if each not in lifted)))
    return f"Withdrew: {'; '.join(lifted)}"


def _add(reading: Reading, title: str, casual: bool, by_command: bool) -> str | None:
    if casual and (reading.frozen or "\n" in title or len(title.encode()) > TITLE_BYTES):
        return None
    title = checked(title, TITLE_BYTES)
    known = next((unit for unit in reading.state.plan.units if title_key(unit.title) == title_key(title)), None)
    if known and known.open:
        return f"The plan has it already, as {known.id}."
    if known and not by_command:
        raise Refused(f'{known.id} has that title and is {known.status}. To reopen it: perpetuum nudge "ADD: TITLE"')
    units = (known.now("pending", ""),) if known else new_units(reading.state.plan, [title])
    if not units:
        raise NoRoom(f"The plan has {MOST_OPEN_UNITS} open items, which is the limit. SKIP some first.")
    reading.record(Planned(units=units), Steered(mail=(f"The owner added to the plan: {_named(units[0])}",)))
    return f"Added {_named(units[0])}"


def _move(reading: Reading, skip: bool, text: str, casual: bool, by_command: bool) -> str | None:
    if not reading.state.plan.units:
        return None
    listed = re.fullmatch(rf"{_ID}(?:(?:,? and |, ?| ){_ID})*\.?", text)
    names = re.findall(_ID, text) if listed else [text]
    if (parts := re.split(r",? and |, ?| ", text.rstrip("."))) and all(_by_name(reading, each) for each in parts):
        names = parts
    found = [_find(reading, name) for name in names]
    if not listed and casual and not found[0]:
        return None
    units = [_only(name, matches) for name, matches in zip(names, found, strict=True)]
    named = "; ".join(map(_named, units))
    if skip:
        if MODES[reading.mode].skips_need_command and not by_command:
            raise Refused('A file cannot drop a frozen criterion. Remove the line, and run: perpetuum nudge "SKIP ID"')
        reading.record(Planned(units=tuple(map(skipped, units))))
    else:
        reading.record(Planned(order=tuple(unit.id for unit in units)))
    reading.record(Steered(mail=(f"The owner said: {'SKIP' if skip else 'PRIORITIZE'} {text}. That is {named}",)))
    return f"Skipped {named}" if skip else f"First in the plan: {named}"


def skipped(unit: Unit) -> Unit:
    return unit.now("skipped", "Skipped by the owner.")


def _find(reading: Reading, name: str) -> list[Unit]:
    units = reading.state.plan.units
    lead = re.match(rf"[`\"'“*]*({_ID})[`\"'”*]*(?:\.?$|[:,]| [-–—(]| because )", name)
    by_id = [unit for unit in units if lead and unit.id.casefold() == lead[1].lstrip("#").casefold()]
    by_line = [unit for unit in units if same_words(name, _named(unit))]
    exact = [unit for unit in units if title_key(unit.title) == title_key(name)]
    live = [unit for unit in units if unit.status not in ("done", "skipped")]
    return (
        _by_name(reading, name)
        or by_id
        or by_line
        or exact
        or [live[index] for index in _matches(name, [unit.title for unit in live])]
    )


def _by_name(reading: Reading, name: str) -> list[Unit]:
    """A ticket's id may have any shape, and people also call it by its number."""
    wanted, units = name.casefold(), [unit for unit in reading.state.plan.units if unit.ticket]
    by_id = [unit for unit in units if unit.id.casefold() == wanted]
    return by_id or [unit for unit in units if unit.ticket.casefold() in (wanted, f"#{wanted}")][-1:]


def _only(name: str, matches: list[Unit]) -> Unit:
    if not matches:
        raise Refused(f"Nothing in the plan matches {clip(name, 80)!r}. Name an id from plan.md, or start with NOTE.")
    if len(matches) > 1:
        raise Refused(f"{clip(name, 80)!r} matches {', '.join(unit.id for unit in matches[:8])}. Name one id.")
    if matches[0].status in ("done", "skipped"):
        raise Refused(f"{matches[0].id} is already {matches[0].status}.")
    return matches[0]


def _matches(name: str, titles: list[str]) -> list[int]:
    """The titles that equal the name, or else those that hold its words in a row."""
    wanted, keys = title_key(name), [title_key(title) for title in titles]
    exact = [index for index, key in enumerate(keys) if key == wanted]
    return exact or [index for index, key in enumerate(keys) if f" {wanted.removeprefix('the ')} " in f" {key} "]


def _named(unit: Unit) -> str:
    return f"{unit.id} {clip(unit.title, 200)}"
