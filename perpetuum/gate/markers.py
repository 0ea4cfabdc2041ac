"""Keeps the markers of a merge conflict out of every commit."""

import re
from collections import Counter

from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.system.files import listing, readable

FILE_BYTES = 64 * 1024**2
OPENS_OR_CLOSES = rb"(?m)^(?:<{7,}|>{7,}|\|{7,}) [^\r\n]*"
ANY_PART = rb"(?m)^(?:(?:<{7,}|>{7,}|\|{7,})(?: [^\r\n]*)?|={7})(?=\r?$)"


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """In a file that was in conflict, a line that one of the two sides had is no marker: it may underline a title."""
    if not terms.settings.in_slots or not (deltas := tools.objects.diff(verdict.trees.base, verdict.trees.tree)):
        return verdict
    files = {path: delta for path, delta in deltas.items() if delta.new.mode.startswith("100")}
    texts = tools.objects.read({delta.new.blob for delta in files.values()}, FILE_BYTES)
    found = []
    for path, (old, new) in files.items():
        shape = ANY_PART if readable(path) in terms.carried.clashes else OPENS_OR_CLOSES
        if lines := Counter(re.findall(shape, texts.get(new.blob, b""))):
            sides = [old.blob, *([f"{terms.carried.head}:{path}"] if terms.carried.head else [])]
            for text in tools.objects.read(sides, FILE_BYTES).values():
                lines -= Counter(re.findall(shape, text))
            found += [path] if lines else []
    if not found:
        return verdict
    cure = f"Settle each conflict, keeping what both sides meant, and remove its markers: {listing(found, 30)}"
    reason = one_line(f"left conflict markers in {listing(found, 3)}")
    return verdict._replace(refusal=Refusal(step="guards", reason=reason, detail=one_line(cure, 1500)))
