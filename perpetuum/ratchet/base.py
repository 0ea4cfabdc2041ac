"""Moves the position on to the commits of others, so that only the agent's own are ever folded or undone."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from perpetuum.core.errors import Dispute
from perpetuum.core.position import Position
from perpetuum.core.text import one_line
from perpetuum.ratchet.authorship import Arrivals, Logged, logged, sort_arrivals
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.merge import merge
from perpetuum.ratchet.objects import news, olds
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing

SETTLE = "Look at `git log` and `git status`. On resuming, whatever is in the checkout counts as yours."


class Base(NamedTuple):
    """The branch without the agent's commits, as far as they can be taken off it."""

    head: str | None
    gated: str | None
    """Its tree without those that lie under commits of others, if there are any."""
    arrivals: Arrivals


def find_base(checkout: Checkout, position: Position, tip: str | None, *, marked: bool) -> Base:
    found = sort_arrivals(checkout, position.head, tip, marked=marked)
    if not (found.others or found.only_others_moved or (marked and found.dropped and not found.agent_rewrote)):
        return Base(position.head, position.gated, found)
    if found.dropped and found.agent_rewrote:
        raise Dispute(
            f"The branch was rewritten during a turn, and lost {subjects(found.dropped)}. It also has commits that are "
            f"not the agent's, so it stays. To get the old one back: git branch before {position.head}. {SETTLE}"
        )
    if found.agent_resolved:
        raise Dispute(f"A conflict was resolved during a turn, so others' commits may hold the agent's work. {SETTLE}")
    agents, head = {commit.id: commit for commit in found.agents}, tip
    while head in agents:
        head = next(iter(agents[head].parents), None)
    gated, objects = carry_gated(checkout, position, head), checkout.objects
    for commit in logged(checkout, [head], position.head) if head and agents else ():
        if commit.id in agents and len(commit.parents) < 2:
            gated, conflicts = merge(objects, commit.id, next(iter(commit.parents), None), gated or head)
            if conflicts:
                raise Dispute(f"Others have built on the agent's ungated commit, in {listing(conflicts)}. {SETTLE}")
    return Base(head, gated, found)


def carry_gated(checkout: Checkout, position: Position, head: str | None) -> str | None:
    """`position.gated`, for a branch that has moved to `head`."""
    if position.gated is None or head == position.head:
        return position.gated
    gated = merge(checkout.objects, position.head, position.gated, head).tree
    return gated if checkout.objects.diff(gated, head) else None


def moved_on(checkout: Checkout, old: Position, base: Base, now: Snapshot) -> Position:
    """The owner's uncommitted work comes along."""
    objects = checkout.objects
    tree, conflicts = merge(objects, old.gated or old.head, old.tree, base.gated or base.head)
    # After a partial commit, or a reset that leaves the files, what is still on disk is still the owner's.
    changed = objects.diff(old.tree, tree)
    stay = (changed.keys() if base.arrivals.dropped else conflicts) - objects.diff(old.tree, now.tree).keys()
    tree = objects.graft(tree, olds(changed, stay))
    changed, pending = objects.diff(old.tree, tree), objects.diff(tree, now.tree)
    exact = mix_exact(checkout, old.exact, now.exact, changed.keys() - pending.keys())
    exact = mix_exact(checkout, exact, None, changed.keys() & pending.keys())
    staged = objects.graft(old.staged, news(objects.diff(old.head, base.head)))
    return Position(branch=old.branch, head=base.head, tree=tree, staged=staged, exact=exact, gated=base.gated)


def touched_by(checkout: Checkout, commits: Sequence[Logged]) -> set[str]:
    return {path for each in commits for path in checkout.objects.diff(next(iter(each.parents), None), each.id)}


def mix_exact(checkout: Checkout, exact: str | None, other: str | None, paths: Collection[str]) -> str | None:
    """`exact`, with these paths as they are in `other`."""
    entries = news(checkout.objects.diff(exact, other), paths)
    return checkout.objects.graft(exact, entries) if entries else exact


def subjects(commits: Sequence[Logged]) -> str:
    named = ", ".join(f'{commit.id[:7]} "{one_line(commit.identity.split(" ", 2)[-1], 50)}"' for commit in commits[:3])
    return named + (f" and {len(commits) - 3} more" if len(commits) > 3 else "")
