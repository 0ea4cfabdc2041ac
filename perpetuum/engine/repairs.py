"""A repair speaks of the fault, and the attempt's first turn of the work. The commit is named for the work."""

from dataclasses import replace

from perpetuum.core.commit_message import subject
from perpetuum.core.hook_words import MESSAGE_REFUSED
from perpetuum.core.position import Trees
from perpetuum.core.status_block import Report
from perpetuum.core.text import one_line
from perpetuum.core.worker import WorkerState
from perpetuum.ratchet.objects import Objects

BOTH_BYTES = 800


def as_first_told(report: Report, worker: WorkerState, trees: Trees, objects: Objects) -> Report:
    if not (worker.failed_tree and (first := worker.last) and first.refusal):
        return report
    if _has_started_over(objects, trees, worker.failed_tree):
        return report
    is_usable = first.summary != subject("", (), first.number) and not first.refusal.reason.startswith(MESSAGE_REFUSED)
    return replace(
        report,
        summary=first.summary if is_usable else report.summary,
        decisions=_both(first.decisions, report.decisions),
        next=_both(first.next, report.next),
    )


def _has_started_over(objects: Objects, trees: Trees, failed: str) -> bool:
    """It touches none of the same files, or it has put back all that the first turn had written over."""
    if objects.diff(trees.base, failed).keys().isdisjoint(objects.diff(trees.base, trees.tree)):
        return True
    then, now = (_changed_lines(objects, trees.base, tree) for tree in (failed, trees.tree))
    return any(line.startswith(b"-") for line in then) and then.isdisjoint(now)


def _changed_lines(objects: Objects, old: str, new: str) -> set[bytes]:
    with objects.git.stream("diff-tree", "-r", "-p", "-U0", "--no-ext-diff", "--no-textconv", old, new, "--") as patch:
        lines = (line.rstrip()[:200] for line in patch if not line.startswith((b"--- ", b"+++ ")))
        return {line for line in lines if line.startswith((b"-", b"+")) and line[1:]}


def _both(first: str, later: str) -> str:
    return first if later in first else one_line(f"{first} After a repair: {later}", BOTH_BYTES) if first else later
