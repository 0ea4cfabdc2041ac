"""The read model's close-up: one turn's diff, brief and the output of what examined it."""

from pathlib import Path
from typing import NamedTuple

from perpetuum.core.errors import PerpetuumError
from perpetuum.core.text import clip
from perpetuum.core.work import Iteration
from perpetuum.ratchet.repository import show_attempt, show_commit
from perpetuum.system.files import read_tail
from perpetuum.views import words
from perpetuum.views.history import LoggedTurn
from perpetuum.views.overview import Overview

MOST_FILES = 20
# More is read than shown, so that a key that lies across the cut is still recognised.
_MARGIN = 8000
_TITLES = {
    "brief.md": "Brief",
    "message.md": "The agent's last message",
    "proof.md": "The agent's evidence",
    "judge_change.txt": "The judge on the change",
    "judge_claim.txt": "The judge on the claim",
}
_FATES = {"gone": "gone: it was kept, and is no longer on the branch", "unlanded": "kept, but its item has not landed"}
_FOR_MACHINES = (".json", ".jsonl", ".xml")


class Exhibit(NamedTuple):
    title: str
    text: str
    is_diff: bool = False


def particulars(view: Overview, logged: LoggedTurn) -> list[tuple[str, str]]:
    """The verdict, field by field."""
    iteration, refusal, spend = logged.iteration, logged.iteration.refusal, logged.spend
    spent = [
        f"{words.moment(iteration.started_at)}, took {words.span(logged.at - iteration.started_at)}",
        "" if spend.tokens is None else f"{spend.tokens:,} tokens",
        "" if spend.cost_usd is None else f"${spend.cost_usd:,.2f}",
    ]
    because = f": {refusal.reason}" if refusal else ""
    fields = {
        "Verdict": _FATES.get(logged.outcome) or words.OUTCOMES[iteration.outcome] + because,
        "Item": logged.item
        and f"{logged.item}, by worker {logged.worker}" + (logged.machine and f" on {logged.machine}"),
        "Summary": iteration.summary,
        "Claim": f"not done yet: {iteration.doubt}" if iteration.doubt else logged.claim,
        "Commit": (iteration.commit or "")[:12],
        "Yours": f"committed first as {iteration.owner_commit[:12]}" if iteration.owner_commit else "",
        "Restore": view.commands(f"restore {iteration.label}") if iteration.outcome == "set_aside" else "",
        "Tests": words.passing(iteration.tests_before, iteration.tests),
        "Metric": "" if iteration.metric is None else words.figure(iteration.metric),
        "Files": ", ".join(iteration.files),
        "Decisions": iteration.decisions,
        "Declared": iteration.declared,
        "Next": iteration.next,
        "Notes": " ".join(iteration.notes),
        "When": ", ".join(filter(None, spent)),
    }
    return [(heading, view.censor.line(text, 2500)) for heading, text in fields.items() if text]


def exhibits(view: Overview, iteration: Iteration, size: int) -> list[Exhibit]:
    """Each cut to about `size` bytes."""
    found = [_diff(view, iteration, size)] if iteration.outcome != "unchanged" else []
    if iteration.refusal and iteration.refusal.detail:
        found.append(Exhibit("What the gate said", _start(view, iteration.refusal.detail, size)))
    files = turn_files(view, iteration.label, size)
    return found + (files or [Exhibit("Evidence", "It has been cleared away, as that of old iterations is.")])


def turn_files(view: Overview, label: str, size: int) -> list[Exhibit]:
    paths = sorted(view.loop.evidence(label).glob("[!.]*"), key=lambda path: (path.name == "brief.md", path.name))
    # An agent's raw stream is its whole conversation; its last message stands for it.
    readable = [path for path in paths if path.name != "stdout" and path.suffix not in _FOR_MACHINES]
    found = (Exhibit(_TITLES.get(path.name, view.censor(path.name)), _read(view, path, size)) for path in readable)
    return [each for each in found if each.text][:MOST_FILES]


def _diff(view: Overview, iteration: Iteration, size: int) -> Exhibit:
    root = view.loop.place.root if not view.damage and view.loop.place.root.is_dir() else view.loop.folder
    try:
        if iteration.commit:
            patch = show_commit(root, iteration.commit, size + _MARGIN)
        else:
            patch = show_attempt(root, view.name, iteration.label, size + _MARGIN)
    except PerpetuumError:
        patch = ""
    if not patch:
        later = iteration.outcome == "repair"
        return Exhibit("Diff", "It is part of the repair that followed." if later else "Git no longer has it.")
    return Exhibit("Diff", _start(view, patch, size), is_diff=True)


def _read(view: Overview, path: Path, size: int) -> str:
    """Prose from its start; a command's output from its end, where the result is."""
    try:
        if path.name in _TITLES:
            with path.open("rb") as file:
                return _start(view, file.read(size + _MARGIN).decode(errors="replace"), size)
        text = view.censor(read_tail(path, size + _MARGIN)).strip("\n").encode()
    except OSError:  # A folder, or a file that was cleared away this moment.
        return ""
    return text.decode() if len(text) <= size else "[the start is left out]\n…" + text[-size:].decode(errors="ignore")


def _start(view: Overview, text: str, size: int) -> str:
    text = view.censor(text).strip("\n")
    return text if len(text.encode()) <= size else clip(text, size) + "\n[the rest is left out]"
