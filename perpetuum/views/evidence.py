"""The read model's close-up: one turn's diff, brief and the output of what examined it."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.assurance import DeclaredChange
from perpetuum.core.errors import PerpetuumError
from perpetuum.core.text import clip, count_of
from perpetuum.core.work import FILES_NAMED, Iteration
from perpetuum.ratchet.repository import attempts_held, show_attempt, show_between, show_commit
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


def restorable(view: Overview, labels: Collection[str] | None = None) -> set[str]:
    """The attempts, of those or of all, that git still has. `prune` is only one way to lose them."""
    try:
        return attempts_held(_repository(view), view.name, labels or ()) if labels or labels is None else set()
    except PerpetuumError:
        return set()


def particulars(view: Overview, logged: LoggedTurn, held: Collection[str] | None = None) -> list[tuple[str, str]]:
    """The verdict, field by field. `held` is what `restorable` gave, for a caller that asks about many."""
    iteration, refusal, spend = logged.iteration, logged.iteration.refusal, logged.spend
    spent = [
        f"{words.moment(iteration.started_at)}, took {words.span(logged.at - iteration.started_at)}",
        "" if spend.tokens is None else f"{spend.tokens:,} tokens",
        "" if spend.cost_usd is None else f"${spend.cost_usd:,.2f}",
    ]
    because = f": {refusal.reason}" if refusal else ""
    restore = ""
    if iteration.outcome == "set_aside":
        is_held = iteration.label in (restorable(view, [iteration.label]) if held is None else held)
        restore = view.commands(f"restore {iteration.label}") if is_held else "Git no longer has the attempt."
    fields = {
        "Verdict": _FATES.get(logged.outcome) or words.OUTCOMES[iteration.outcome] + because,
        "Criterion": f"{iteration.assignment.unit} {logged.finding}" if logged.finding else "",
        "Item": logged.item
        and f"{logged.item}, by worker {logged.worker}" + (logged.machine and f" on {logged.machine}"),
        "Summary": iteration.summary,
        "Claim": f"not done yet: {iteration.doubt}" if iteration.doubt else logged.claim,
        "Commit": (iteration.commit or "")[:12],
        "Yours": f"committed first as {iteration.owner_commit[:12]}" if iteration.owner_commit else "",
        "Restore": restore,
        "Tests": words.passing(iteration.tests_before, iteration.tests),
        "Metric": "" if iteration.metric is None else words.figure(iteration.metric),
        "Files": ", ".join(iteration.files) + " and perhaps more" * (len(iteration.files) == FILES_NAMED),
        "Decisions": iteration.decisions,
        "Declared": iteration.declared,
        "Next": iteration.next,
        "Notes": view.advice(" ".join(iteration.notes)),
        "When": ", ".join(filter(None, spent)),
    }
    lines = {heading: view.censor.line(text, 2500) for heading, text in fields.items()}
    lines["Restore"] = view.censor(restore)  # Two spaces in a path have to stay two.
    return [(heading, text) for heading, text in lines.items() if text]


def exhibits(view: Overview, iteration: Iteration, size: int) -> list[Exhibit]:
    """Each cut to about `size` bytes."""
    found = [_diff(view, iteration, size)] if iteration.outcome != "unchanged" else []
    if iteration.refusal and iteration.refusal.detail:
        found.append(Exhibit("What the gate said", _start(view, iteration.refusal.detail, size)))
    files = turn_files(view, iteration.label, size)
    return found + (files or [Exhibit("Evidence", "It has been cleared away, as that of old iterations is.")])


def whole_change(view: Overview, change: DeclaredChange, size: int) -> tuple[str, bool]:
    """The diff of all that an approval takes in, and whether it fits. It is empty if git no longer has it."""
    try:
        patch = show_between(_repository(view), change.before, change.after, size + _MARGIN)
    except PerpetuumError:
        patch = ""
    return _start(view, patch, size), bool(patch) and len(patch.encode()) <= size


def turn_files(view: Overview, label: str, size: int) -> list[Exhibit]:
    paths = sorted(view.loop.evidence(label).glob("[!.]*"), key=lambda path: (path.name == "brief.md", path.name))
    # An agent's raw stream is its whole conversation; its last message stands for it.
    readable = [path for path in paths if path.name != "stdout" and path.suffix not in _FOR_MACHINES]
    found = (Exhibit(_TITLES.get(path.name, view.censor(path.name)), _read(view, path, size)) for path in readable)
    files = [each for each in found if each.text]
    if more := len(files[MOST_FILES:]):
        files[MOST_FILES:] = [Exhibit("Left out", f"{count_of(more, 'more file')} in {view.loop.evidence(label)}")]
    return files


def _repository(view: Overview) -> Path:
    return view.loop.place.root if not view.damage and view.loop.place.root.is_dir() else view.loop.folder


def _diff(view: Overview, iteration: Iteration, size: int) -> Exhibit:
    root = _repository(view)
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
        is_whole = len(text) <= size and path.stat().st_size <= size + _MARGIN
    except OSError:  # A folder, or a file that was cleared away this moment.
        return ""
    return text.decode() if is_whole else "[the start is left out]\n…" + text[-size:].decode(errors="ignore")


def _start(view: Overview, text: str, size: int) -> str:
    """What was cut as it was read may fit once its keys and escapes are out."""
    was_cut, text = len(text.encode(errors="replace")) >= size + _MARGIN, view.censor(text).strip("\n")
    return text if len(text.encode()) <= size and not was_cut else clip(text, size) + "\n[the rest is left out]"
