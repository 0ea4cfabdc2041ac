"""Where an assignment asks for evidence, a claim stands only with a file written in that very turn."""

from perpetuum.core.text import clip, printable, redact
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.system.files import read_tail, write_atomically

MOST_BYTES = 1024**2
EXCERPT_BYTES = 1500


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """The engine removes the file before each turn, so whatever is there afterwards is fresh."""
    path = tools.workspace.root / terms.proof_file
    if not terms.assignment.proof or not path.is_file() or path.is_symlink():
        return verdict
    text = redact(printable(read_tail(path, MOST_BYTES))).strip()
    write_atomically(tools.evidence / path.name, text)
    criteria = len(terms.assignment.facts.get("together", "").split()) or 1
    return verdict._replace(proof=clip(text, EXCERPT_BYTES * criteria))


def doubt(verdict: Verdict, terms: Terms) -> str | None:
    was_for_no_change = terms.assignment.facts.get("prove") and verdict.trees.changes
    is_missing = terms.assignment.proof and not (verdict.proof or was_for_no_change)
    return f"no evidence was written to {terms.proof_file}" if is_missing else None
