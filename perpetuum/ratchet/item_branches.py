"""The branch of each item that has not landed, and the one commit that an item lands as."""

import re
from typing import NamedTuple

from perpetuum.core.items import ItemWork
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import Commit


class Span(NamedTuple):
    base: str
    head: str


def name_in_refs(item: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", item)


def branch_of(loop: str, item: str) -> str:
    """No loop has a dot in its name, and perpetuum/LOOP/ITEM could not stand beside perpetuum/LOOP."""
    return f"perpetuum/{loop}.{name_in_refs(item)}"


@writes
def save(checkout: Checkout, item: str, work: ItemWork) -> str | None:
    """Pins the item's commits, and moves its branch there. Returns a commit of someone else's that it left."""
    branch, ref = branch_of(checkout.loop, item), f"refs/perpetuum/{checkout.loop}/items/{name_in_refs(item)}"
    history = checkout.history
    if (tip := history.resolve(f"refs/heads/{branch}")) == work.head:
        return None
    was_ours = tip is None or is_ancestor(checkout.git, tip, ref) or is_ancestor(checkout.git, tip, work.head)
    if tip and is_ancestor(checkout.git, work.head, tip):
        return None
    pin(checkout, item, work.start, tip, work.head)
    _move(checkout.git, branch, tip, work.head)
    return None if was_ours else tip


def pin(checkout: Checkout, item: str, tree: str, *commits: str | None) -> None:
    pins = checkout.pins()
    pins.item(name_in_refs(item), tree, *commits)
    pins.write()


@writes
def delete(checkout: Checkout, item: str, head: str) -> None:
    """Only while it holds nothing but what is pinned."""
    branch = branch_of(checkout.loop, item)
    if checkout.history.resolve(f"refs/heads/{branch}") == head:
        _move(checkout.git, branch, head, None)


def _move(git: Git, branch: str, old: str | None, new: str | None) -> None:
    """Never under someone who has it checked out. The commits are pinned, so a failure loses nothing."""
    ref = f"refs/heads/{branch}"
    if not (old and git.line("for-each-ref", "--format=%(worktreepath)", ref)):
        change = (ref, new) if new else ("-d", ref)
        git.ask("-c", "core.packedRefsTimeout=10000", "update-ref", "-m", "perpetuum: keep", *change, old or "")


def as_left(checkout: Checkout, item: str, work: ItemWork, onto: str) -> Span:
    """The owner may have added to a blocked item's branch, or rebased it."""
    git, tip = checkout.git, checkout.history.resolve(f"refs/heads/{branch_of(checkout.loop, item)}")
    if tip is None or tip == work.head or is_ancestor(git, tip, work.head):
        return Span(work.base, work.head)
    shared = git.ask("merge-base", tip, onto)
    if shared and is_ancestor(git, shared, work.base) and is_ancestor(git, work.base, tip):
        return Span(work.base, tip)
    return Span(shared or work.base, tip)


def messages(checkout: Checkout, work: ItemWork) -> list[str]:
    """Of its commits in their order, except that the largest comes first: it says best what the item did."""
    commits = checkout.history.commits(work.base, work.head)

    def lines_changed(commit: Commit) -> int:
        counts = checkout.git.line("diff-tree", "--shortstat", "--no-commit-id", commit.id)
        return sum(map(int, re.findall(r"(\d+) (?:insertion|deletion)", counts)))

    largest = max(commits, key=lines_changed) if len(commits) > 1 else None
    return [commit.message for commit in sorted(commits, key=lambda commit: commit is not largest)]


def is_ancestor(git: Git, commit: str, of: str) -> bool:
    return git.ask("merge-base", "--is-ancestor", commit, of) is not None


def commit_on(git: Git, parent: str, tree: str, message: str, merged: str | None = None) -> str:
    """As a rebase makes one: signed if the owner signs, and without hooks, which have seen these lines already."""
    signing = ["-S"] if git.ask("config", "--type=bool", "commit.gpgsign") == "true" else []
    arguments = (
        "-c",
        "i18n.commitEncoding=UTF-8",
        "commit-tree",
        *signing,
        "-p",
        parent,
        *(("-p", merged) if merged else ()),
        tree,
    )
    return git.line(*arguments, stdin=message.encode(errors="replace"))
