"""Holds a worker to settling a merge conflict: no marker is committed, and no side is dropped unawares."""

import re
from collections import Counter

from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.items import CONFLICT_NOTE, Carry
from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.ratchet.objects import Objects
from perpetuum.system.files import listing, readable

FILE_BYTES = 64 * 1024**2
OPENS_OR_CLOSES = rb"(?m)^(?:<{7,}|>{7,}|\|{7,}) [^\r\n]*"
ANY_PART = rb"(?m)^(?:(?:<{7,}|>{7,}|\|{7,})(?: [^\r\n]*)?|={7})(?=\r?$)"
CONFLICT = rb"(?ms)^<{7,} [^\n]*\n(.*?)(?:^\|{7,} .*?)?^={7,}\r?\n(.*?)^>{7,} "
ONE_SIDED = "conflict"
"""The step of such a refusal."""


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    if not terms.settings.in_slots:
        return verdict
    if left := with_markers(tools.objects, verdict.trees.base, verdict.trees.tree, terms.carried):
        cure = f"Settle each conflict, keeping what both sides meant, and remove its markers: {listing(left, 30)}"
        reason = one_line(f"left conflict markers in {listing(left, 3)}")
        return verdict._replace(refusal=Refusal(step="guards", reason=reason, detail=one_line(cure, 1500)))
    if not (dropped := _dropped_sides(verdict, terms, tools)):
        return verdict
    what = f"settled a conflict in {listing(dropped, 3)} by dropping one side"
    if terms.refused_for == ONE_SIDED:
        return verdict.noting(f"The agent {what}, and stood by that when it was asked.")
    lines = (f"{path}: {line.decode(errors='replace')}" for path, lost in dropped.items() for line in lost[:5])
    detail = "\n".join(["Put these back, or finish again if they have to go:", *list(map(one_line, lines))[:10]])
    return verdict._replace(refusal=Refusal(step=ONE_SIDED, reason=one_line(what), detail=detail))


def with_markers(objects: Objects, base: str, tree: str, carried: Carry) -> list[str]:
    """A line that one of the two sides had is no marker: it may underline a title."""
    deltas = objects.diff(base, tree)
    files = {path: delta for path, delta in deltas.items() if delta.new.mode.startswith("100")}
    texts = objects.read({delta.new.blob for delta in files.values()}, FILE_BYTES)
    found = [path for path in files if path.endswith(CONFLICT_NOTE)]
    for path, (old, new) in files.items():
        shape = ANY_PART if readable(path) in carried.clashes else OPENS_OR_CLOSES
        if lines := Counter(re.findall(shape, texts.get(new.blob, b""))):
            sides = [old.blob, *([f"{carried.head}:{path}"] if carried.head else [])]
            for text in objects.read(sides, FILE_BYTES).values():
                lines -= Counter(re.findall(shape, text))
            found += [path] if lines else []
    return found


def _dropped_sides(verdict: Verdict, terms: Terms, tools: Tools) -> dict[str, list[bytes]]:
    """Only where nothing new was written in their place. A lock file is not settled line by line."""
    paths = [path for path in terms.carried.clashes if verdict.trees.changes and not names_dependencies(path)]
    texts = tools.objects.read(
        [f"{t}:{p}" for p in paths for t in (terms.carried.tree, verdict.trees.tree)], FILE_BYTES
    )
    dropped: dict[str, list[bytes]] = {}
    for path in paths:
        laid, now = (
            texts.get(f"{terms.carried.tree}:{path}", b""),
            _lines(texts.get(f"{verdict.trees.tree}:{path}", b"")),
        )
        for ours, theirs in re.findall(CONFLICT, laid) if now <= _lines(laid) else ():
            for own in (_lines(ours) - _lines(theirs), _lines(theirs) - _lines(ours)):
                if own and own.isdisjoint(now):
                    dropped.setdefault(path, []).extend(sorted(own))
    return dropped


def _lines(text: bytes) -> set[bytes]:
    return {line.strip() for line in text.splitlines()} - {b""}
