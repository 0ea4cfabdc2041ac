"""Turns output of any size into the little that a brief has room for."""

import hashlib
import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.core.text import clip, printable, redact
from perpetuum.system.files import read_tail

WINDOW_BYTES = 64 * 1024
LINE_BYTES = 240
TROUBLE = pattern(r"^E  |\b(?:\w*error|fail(?:ed|ure)?|panic(?:ked)?|traceback|not ok)\b", re.I)
VOLATILE = pattern(
    r"(?:/private)?/(?:tmp|var/tmp|var/folders)/\S*|\S*(?:pytest-of-|/tmp\w{6})\S*|\b0x[0-9a-f]{6,}"
    r"|\b\d{4}-\d\d-\d\dT?|\d{1,2}:\d\d:\d\d(?:[.,]\d+)?"
    r"|\b(?:\d{1,4}m ?)?\d{1,12}(?:\.\d+)? ?(?:[mnuµ]?s|sec(?:ond)?s?)\b"
    r"|\b(?:duration\w*|time|pid|seed|localhost|127\.0\.0\.1)\W{1,3}[\d.]+|[=_-]{3,}",
    re.I,
)


def excerpt(output: Path, size: int) -> str:
    """The end, where tools sum up, after the first sign of trouble, where compilers put the cause."""
    lines = _lines(read_tail(output, WINDOW_BYTES))
    if len(_fitting(lines, size)) == len(lines) and output.stat().st_size <= WINDOW_BYTES:
        return "\n".join(lines)
    tail = _fitting(reversed(lines), size * 3 // 5)[::-1]
    earlier = lines[: len(lines) - len(tail)]
    if output.stat().st_size > WINDOW_BYTES:
        with output.open("rb") as file:
            earlier = _lines(file.read(WINDOW_BYTES).decode(errors="replace")) + earlier
    first = next((at for at, line in enumerate(earlier) if TROUBLE.search(line)), None)
    if first is None:
        return "\n".join(["…", *_fitting(reversed(lines), size - 4)[::-1]])
    return "\n".join([*_fitting(earlier[max(0, first - 1) :], size * 2 // 5 - 4), "…", *tail])


def fingerprint(text: str) -> str:
    """Equal for the same failure, whatever its timings, temporary paths and order of lines."""
    lines = sorted({" ".join(VOLATILE.sub("", line[:LINE_BYTES]).split()) for line in printable(text).splitlines()})
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _lines(text: str) -> list[str]:
    lines = redact(printable(text.replace("\r", "\n"))).splitlines()
    short = (clip(re.sub(r"([=_ -])\1{7,}", r"\1" * 8, line.rstrip()), LINE_BYTES) for line in lines if line.strip())
    return [line for line, _ in groupby(short)]


def _fitting(lines: Iterable[str], size: int) -> list[str]:
    taken = []
    for line in lines:
        size -= len(line.encode()) + 1
        if size < 0:
            break
        taken.append(line)
    return taken
