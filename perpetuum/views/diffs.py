"""Reads a unified diff by its hunks. Its start alone cannot tell what a line is: `--- x` may be a removed `-- x`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from perpetuum.core.patterns import pattern

Kind = Literal["file", "meta", "hunk", "added", "removed", "same"]
_HUNK = pattern(r"@@ -\d+(?:,(\d{1,12}))? \+\d+(?:,(\d{1,12}))? @@")
_SIGNS: dict[str, Kind] = {"+": "added", "-": "removed", " ": "same", "": "same"}


class Run(NamedTuple):
    kind: Kind
    text: str


def classified(diff: str) -> Iterator[Run]:
    """Line by line. A hunk may break off, as in a diff that was cut. What is no part of a diff is "meta"."""
    old = new = 0
    for line in diff.removesuffix("\n").split("\n") if diff else ():
        kind = _SIGNS.get(line[:1])
        if kind and {"added": new, "removed": old, "same": min(old, new)}[kind] > 0:
            old, new = old - (kind != "added"), new - (kind != "removed")
        elif hunk := _HUNK.match(line):
            kind, old, new = "hunk", int(hunk[1] or 1), int(hunk[2] or 1)
        elif line.startswith("diff "):
            kind, old, new = "file", 0, 0
        elif not kind or line.startswith(("--- ", "+++ ")):
            kind = "meta"
        yield Run(kind, line)


def runs(diff: str) -> list[Run]:
    """Neighbouring lines of one kind, joined."""
    grouped = groupby(classified(diff), lambda line: line.kind)
    return [Run(kind, "\n".join(line.text for line in lines)) for kind, lines in grouped]


def changed_lines(diff: str) -> list[str]:
    """The added and the removed ones, each with its sign."""
    return [line.text for line in classified(diff) if line.kind in ("added", "removed")]
