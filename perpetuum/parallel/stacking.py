"""Where an item begins when no item lands, and how its pull request stands to the others."""

from collections.abc import Iterator

from perpetuum.core.commit_message import own_message
from perpetuum.core.pull_requests import PullRequest
from perpetuum.core.state import State
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.combine import combine
from perpetuum.ratchet.conventions import convention_in
from perpetuum.ratchet.item_branches import commit_on, is_ancestor
from perpetuum.system.files import listing


class Clash(Exception):
    """Names the files."""


def needed_by(state: State, item: str) -> dict[str, PullRequest]:
    """The pull requests of its dependencies. One that changed nothing stands for its own."""
    depends_on = {unit.id: unit.depends_on for unit in state.plan.units}
    found, seen, waiting = {}, {item}, list(depends_on.get(item, ()))
    for key in waiting:
        if key in state.pulls and key != item:
            found[key] = state.pulls[key]
        elif key not in seen:
            seen.add(key)
            waiting += depends_on.get(key, ())
    return found


def joined(checkout: Checkout, commits: list[str]) -> str:
    """A commit that has them all: one of them if it can be, and else their merge."""
    git, (result, *rest) = checkout.git, checkout.git.line("merge-base", "--independent", *commits).split()
    for commit in rest:
        tree, conflicts = combine(checkout.objects, git.line("merge-base", result, commit), result, commit)
        if conflicts:
            raise Clash(listing(conflicts))
        head, trailer = "Join the work that an item depends on", f"Perpetuum-Loop: {checkout.loop}"
        result = commit_on(git, result, tree, own_message(head, "", convention_in(checkout.root), trailer), commit)
    return result


def conflicts(checkout: Checkout, one: str, other: str) -> set[str]:
    if not (shared := checkout.git.ask("merge-base", one, other)):
        return set()
    # By the first part of each path, since a file can also clash with a folder or with its renaming.
    ours, theirs = ({p.split("/")[0] for p in checkout.objects.diff(shared, each)} for each in (one, other))
    return set(combine(checkout.objects, shared, one, other).conflicts) if ours & theirs else set()


def in_conflict(checkout: Checkout, commit: str, others: dict[str, PullRequest], base: str | None) -> Iterator[str]:
    """A conflict with what one of the two has only inherited from the base is none of the other's making."""
    for key, other in others.items():
        if other.state == "open" and (paths := conflicts(checkout, commit, other.commit)):
            pair = (commit, other.commit)
            if paths - {path for one, two in (pair, pair[::-1]) for path in _inherited(checkout, one, two, base)}:
                yield key


def _inherited(checkout: Checkout, commit: str, other: str, base: str | None) -> set[str]:
    git, objects = checkout.git, checkout.objects
    fork = base and git.ask("merge-base", commit, base)
    shared = fork and git.ask("merge-base", fork, other)
    return objects.diff(shared, fork).keys() - objects.diff(fork, commit).keys() if fork and shared else set()


def stacked_on(checkout: Checkout, start: str, tips: dict[str, str]) -> str | None:
    """Of these branches, the one that has all that the item began on."""
    return next((branch for branch, tip in tips.items() if is_ancestor(checkout.git, start, tip)), None)
