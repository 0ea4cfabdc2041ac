"""What agents have learned in a repository. One file serves all its loops, and the owner may edit it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from perpetuum.core.errors import Refused
from perpetuum.core.text import one_line, words
from perpetuum.store.place import Place
from perpetuum.system.files import read_text, write_atomically
from perpetuum.system.installation import templates_dir

FILE_BYTES = 100_000
LESSON_BYTES = 1000
AGENTS_BYTES = 2000
"""Beyond this, the oldest lines of agents make room. The owner's always stay."""
_ASIDE = re.compile(r"<!--.*?-->|\A\s*# [^\n]*|^(?:```|~~~|---)[^\n]*", re.DOTALL | re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•]|#{1,6}|\d+[.)])(?:\s+|$)")
_MARK = re.compile(r"\s*[_*]\(loop [\w-]+\)[_*]$")


class Lesson(NamedTuple):
    text: str
    is_owners: bool
    lines: range


def path_of(place: Place) -> Path:
    return place.loops_dir / "learned.md"


def read(place: Place) -> list[str]:
    """The owner's first, and then the newest. Raises `Refused` for a file that cannot be read."""
    found = _parse(read_text(path, FILE_BYTES)) if (path := path_of(place)).exists() else []
    ordered = [*(each for each in found if each.is_owners), *(each for each in found[::-1] if not each.is_owners)]
    return list({words(each.text): one_line(each.text, LESSON_BYTES) for each in ordered}.values())


def readable(place: Place) -> list[str]:
    """`problems` tells the owner of a file that is not."""
    with suppress(Refused):
        return read(place)
    return []


def problems(place: Place) -> list[str]:
    try:
        read(place)
    except Refused as fault:
        return [f"{fault} Until then, no agent is shown its lessons."]
    return []


def keep(place: Place, loop: str, texts: Iterable[str]) -> None:
    """One that is learned again counts as new. Raises `Refused` rather than write over what it cannot read."""
    path = path_of(place)
    with FileLock(path.with_name(".learned.md.lock")):
        before = text = read_text(path if path.exists() else templates_dir() / "owner" / path.name, FILE_BYTES)
        for new in (re.sub(r"<!--|-->", " ", each) for each in texts):
            same = [each for each in _parse(text) if words(each.text) == words(new)]
            if not any(each.is_owners for each in same):
                rest = _without(text, same).rstrip()
                gap = "\n" if _BULLET.match(rest.rpartition("\n")[2]) else "\n\n"
                text = f"{rest}{gap}- {new} _(loop {loop})_\n".lstrip()
        agents = [each for each in _parse(text) if not each.is_owners]
        while sum(len(each.text.encode()) for each in agents) > AGENTS_BYTES:
            text = _without(text, agents[:1])
            agents = [each for each in _parse(text) if not each.is_owners]
        if text != before:
            write_atomically(path, text)


def _parse(text: str) -> list[Lesson]:
    """A line is a lesson, with or without a bullet. An indented line with none goes on with the one above."""
    spans: list[tuple[list[str], int]] = []
    for number, line in enumerate(_ASIDE.sub(lambda aside: "\n" * aside[0].count("\n"), text).split("\n")):
        bullet, follows = _BULLET.match(line), bool(spans) and spans[-1][1] + len(spans[-1][0]) == number
        if line.strip() and follows and not bullet and line[0].isspace():
            spans[-1][0].append(line)
        elif said := line[bullet.end() if bullet else 0 :].strip():
            spans.append(([said], number))
    joined = ((" ".join(" ".join(lines).split()), range(start, start + len(lines))) for lines, start in spans)
    return [Lesson(_MARK.sub("", said), not _MARK.search(said), lines) for said, lines in joined]


def _without(text: str, lessons: list[Lesson]) -> str:
    gone = {number for each in lessons for number in each.lines}
    return "\n".join(line for number, line in enumerate(text.split("\n")) if number not in gone)
