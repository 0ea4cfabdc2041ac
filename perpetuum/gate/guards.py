"""What an attempt may touch: --protect, --scope and --max-files. Nothing of the attempt's has run yet."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from perpetuum.core.position import Change, Trees
from perpetuum.core.text import clip, count_of, one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.gate.commands import forget_bytecode
from perpetuum.system.files import listing, readable
from perpetuum.workspace.protection import Protection

LINK_MODES = {"120000", "160000"}
DETAIL_BYTES = 1500


def baseline(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    Protection(terms.settings, tools.workspace.root)  # Refuses a bad pattern before any model is called.
    return verdict.having_measured(guarded=tools.workspace.ignored.baseline())


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    changes, root = verdict.trees.changes, tools.workspace.root
    refusal = _trespass(changes, terms, root) if changes else None
    if refusal:
        forget_bytecode(changes, root)
    if paths := tools.workspace.ignored.changed(verdict.measured):
        reason = one_line(f"changed what is protected, though git ignores it: {listing(paths, 3)}")
        verdict = verdict.noting(f"No copy was kept of {listing(paths)}, so perpetuum cannot undo that change.")
        cure = f"Undo what you did to these. If you did not touch one, leave it alone: {listing(paths, 30)}"
        refusal = refusal or Refusal(step="guards", reason=reason, detail=one_line(cure, DETAIL_BYTES))
    return verdict._replace(refusal=refusal)


def against_updates(before: Trees, now: Trees, terms: Terms, tools: Tools) -> Refusal | None:
    """For the files that the checks have added to the attempt."""
    added = {change.path for change in now.changes} - {change.path for change in before.changes}
    if refusal := added and _trespass(now.changes, terms, tools.workspace.root):
        cause = one_line(f"Because of your change, the checks rewrite {listing(added)}.", 400)
        return refusal.model_copy(update={"detail": f"{cause}\n{refusal.detail}"})
    return None


def _trespass(changes: Sequence[Change], terms: Terms, root: Path) -> Refusal | None:
    settings, assignment = terms.settings, terms.assignment
    if assignment.read_only or assignment.role != "worker":
        return _refusal("changed files in a turn that may only read", changes, "Change no file.", repairable=False)
    package = f"{readable(settings.dir)}/" if settings.dir else ""
    if found := [change for change in changes if not change.deleted and package.startswith(f"{change.path}/")]:
        return _refusal("replaced the folder that --dir names", found, "Leave it a folder.", repairable=False)
    protection = Protection(settings, root)
    if found := [change for change in changes if protection.protects(change.path, leads_on=_is_link(change))]:
        return _refusal("changed what is protected", found, "Put these back exactly as they were.")
    if found := [change for change in changes if not protection.in_scope(change.path)]:
        return _refusal("changed files outside the scope", found, f"Stay within: {', '.join(settings.scope)}")
    if settings.max_files and (count := _files_in(changes) - terms.carried.files) > settings.max_files:
        reason = f"changed {count_of(count, 'file')}, over the limit of {settings.max_files}"
        return _refusal(reason, changes, "Take a smaller step, and put the rest back.")
    return None


def _is_link(change: Change) -> bool:
    return not LINK_MODES.isdisjoint((change.old_mode, change.new_mode))


def _files_in(changes: Sequence[Change]) -> int:
    """A file that moved with its content unchanged counts once."""
    gone = Counter(change.old_blob for change in changes if change.deleted)
    new = Counter(change.new_blob for change in changes if change.added)
    return len(changes) - (gone & new).total()


def _refusal(reason: str, changes: Sequence[Change], cure: str, *, repairable: bool = True) -> Refusal:
    lines = [f"{_verb(change)}: {one_line(change.path)}" for change in changes[:30]]
    return Refusal(
        step="guards",
        reason=one_line(f"{reason}: {listing((change.path for change in changes), 3)}"),
        detail=clip("\n".join([one_line(cure, 400), *lines]), DETAIL_BYTES),
        repairable=repairable,
    )


def _verb(change: Change) -> str:
    if change.added or change.deleted:
        return "added" if change.added else "deleted"
    return "mode changed" if change.old_blob == change.new_blob else "changed"
