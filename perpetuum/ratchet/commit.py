"""Commits an attempt that passed the gate, as the owner would."""

import re
import shlex
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from perpetuum.core.commit_message import own_message
from perpetuum.core.errors import CheckoutTrouble, Interrupted
from perpetuum.core.position import Position
from perpetuum.execution.base import Command
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout, writes
from perpetuum.ratchet.conventions import convention_in
from perpetuum.ratchet.exclusions import changes_ignore_rules
from perpetuum.ratchet.git import FOLDER_WAS_PRUNED
from perpetuum.ratchet.history import Commit
from perpetuum.ratchet.objects import Delta, TreeEntry, copy_index, news
from perpetuum.ratchet.relocation import Relocations
from perpetuum.ratchet.snapshot import Snapshot
from perpetuum.system.files import listing, read_tail, readable, signature

OWNER_TRAILER = "Perpetuum-Owner-Work"
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
HOOK_OUTPUT_BYTES = 16 * 1024


class Kept(NamedTuple):
    position: Position
    commit: str
    owner_commit: str | None
    owner_paths: tuple[str, ...]


class CommitRefused(Exception):
    """A commit hook said no, in these words. It counts as a failed check; nothing was committed."""

    def __init__(self, words: str, *, of_message: bool = False) -> None:
        super().__init__(words)
        self.of_message = of_message
        """The files had passed, and a hook for the message refused."""


class Rewritten(Exception):
    """A commit hook changed the attempt. Nothing is committed, and the new content is in the working tree."""

    def __init__(self, staged: Collection[str] = ()) -> None:
        self.staged = staged
        """The paths that the hook itself put in the commit."""


class Overtaken(CheckoutTrouble):
    """Someone else has committed since the attempt was gated."""


class _Contents(NamedTuple):
    owners: dict[str, TreeEntry]
    """The owner's uncommitted versions of files that the attempt changed."""
    kept: dict[str, TreeEntry]
    tree: str
    """What the iteration's commit must hold."""


@writes
def keep(
    checkout: Checkout,
    attempt: Attempt,
    message: str,
    timeout: float,
    stop: Callable[[], bool] = lambda: False,
    *,
    signoff: bool = False,
) -> Kept:
    """After a `CheckoutTrouble` the commit may exist: `recover_keep` finishes the job."""
    position, history = attempt.position, checkout.history
    history.require_branch_of(position)
    if history.head() != position.head:
        raise Overtaken("A commit was made while the checks ran. The work has to pass the gate again.")
    checkout.index.wait_until_free()
    contents = _contents(checkout, position, attempt.tree)
    parent, run_commit = position.head, partial(commit_tree, checkout, timeout=timeout, stop=stop, signoff=signoff)
    if contents.owners:
        tree = checkout.objects.graft(parent, contents.owners)
        if failure := run_commit(tree, _owners_message(checkout, contents), hooks=False):
            raise failure
        parent = history.head()
    failure = run_commit(contents.tree, message, hooks=True)
    if FOLDER_WAS_PRUNED in str(failure) and history.head() == parent:
        failure = run_commit(contents.tree, message, hooks=True)
    commits = history.commits(position.head, history.head())
    made = next((commit for commit in commits if commit.parent == parent), None)
    if made and made.tree == contents.tree:
        return _finish(checkout, position, attempt.snapshot, contents, made, attempt.label)
    went_back = not commits and history.head() != parent
    if went_back or len(commits) > bool(contents.owners) + bool(made) or (failure and made):
        raise Overtaken("Something else committed at the same moment. Check `git log`.")
    _take_back(checkout, position, commits)
    if isinstance(failure, CheckoutTrouble | Interrupted):
        raise failure
    raise _blame_hook(checkout, attempt, contents, made, failure)


@writes
def recover_keep(checkout: Checkout, position: Position, tree: str, iteration: int) -> Kept | None:
    """Finish a `keep` that was cut short, or undo its half steps and return None."""
    history, loop = checkout.history, checkout.loop
    history.require_branch_of(position)
    commits = history.commits(position.head, history.head())
    contents = _contents(checkout, position, tree)
    ours = []
    for commit in commits:
        if _has_trailer(commit, "Perpetuum-Loop", loop) and _has_trailer(commit, "Perpetuum-Iteration", iteration):
            if commit.tree == contents.tree:
                snapshot = _as_gated(checkout, position, tree)
                return _finish(checkout, position, snapshot, contents, commit, str(iteration))
            ours.append(commit)
        elif _has_trailer(commit, OWNER_TRAILER, loop):
            ours.append(commit)
    # Once someone has built on our half steps, they are history.
    if ours == commits and not history.published(commits):
        _take_back(checkout, position, commits)
    return None


def _as_gated(checkout: Checkout, position: Position, tree: str) -> Snapshot:
    """The snapshot of a journalled tree, leaving out whatever was edited after the crash."""
    objects, now = checkout.objects, checkout.snapshots.take(tree)
    edited, changed = objects.diff(tree, now.tree), objects.diff(position.tree, tree)
    exact = {path: entry for path, entry in objects.entries(now.exact).items() if path not in edited}
    exact |= news(objects.diff(None, position.exact), edited.keys() - changed.keys())
    return Snapshot(tree, objects.graft(None, exact) if exact else None, now.ignored)


def _contents(checkout: Checkout, position: Position, tree: str) -> _Contents:
    objects = checkout.objects
    changed = objects.diff(position.tree, tree)
    uncommitted = objects.diff(position.head, position.tree)
    if not uncommitted:
        return _Contents({}, news(changed), tree)
    owners = news(uncommitted, changed.keys() & checkout.owners_work(position).keys())
    # Published commits may hold what the gate never saw. This commit sets their paths to what it did see.
    adopted = objects.diff(position.gated, position.head) if position.gated else {}
    kept = {**news(adopted), **news(uncommitted, adopted), **news(changed)}
    return _Contents(owners, kept, objects.graft(position.head, kept))


def _owners_message(checkout: Checkout, contents: _Contents) -> str:
    files = listing(contents.owners, 20)
    return own_message(
        "Save the owner's uncommitted work",
        f"These changes are yours, not the agent's. The next commit changes the same files: {files}.",
        convention_in(checkout.root, checkout.folder),
        f"{OWNER_TRAILER}: {checkout.loop}",
    )


def _has_trailer(commit: Commit, key: str, value: object) -> bool:
    found = re.findall(rf"^{key}: (.*)$", commit.message, re.MULTILINE)
    return found[-1:] == [str(value)]


def commit_tree(
    checkout: Checkout, tree: str, message: str, timeout: float, *, stop: Callable[[], bool], hooks: bool, signoff: bool
) -> Exception | None:
    """Run `git commit` on a private index that holds `tree`, and return what went wrong."""
    with checkout.objects.scratch() as index:
        copy_index(checkout.snapshots.index, index)
        if not checkout.snapshots.holds(tree):
            checkout.git.run("read-tree", "--reset", "-i", "--no-recurse-submodules", tree, index=index)
        log, text = index.with_name("output"), index.with_name("message")
        text.write_bytes(message.replace("\0", "").encode(errors="replace"))
        line = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--no-status", "--file=-"]
        line += ["--signoff"] if signoff else []
        settings = ("i18n.commitEncoding=UTF-8", "index.sparse=false", *(() if hooks else checkout.git.no_hooks()))
        # Git writes this file once the pre-commit hooks have passed.
        draft_before = signature(draft := checkout.history.git_dir / "COMMIT_EDITMSG")
        finished = checkout.git.run_as_owner(
            Command(line, checkout.root, log, timeout, stdin=text, stop=stop), index, settings
        )
        status, output = None if finished.cut else finished.status, read_tail(log, HOOK_OUTPUT_BYTES).strip()
    if status == 0:
        return None
    if finished.cut == "stopped":
        return Interrupted()
    # Git exits with 1 when a hook refuses, and with 128 for troubles of its own, such as signing.
    if hooks and status in (1, None) and any(map(checkout.git.hooks, COMMIT_HOOKS)):
        if status is None:
            return CommitRefused(f"{output}\nFailed: a commit hook ran over {timeout:g} s.".strip())
        return CommitRefused(output or "It printed nothing.", of_message=signature(draft) != draft_before)
    cause = output if status else f"it did not finish in {timeout:g} s, perhaps waiting for a passphrase."
    return CheckoutTrouble(
        f"`git commit` failed: {cause}\nMake it work by hand (if commits are signed, unlock the signing key)."
    )


def _take_back(checkout: Checkout, position: Position, commits: list[Commit]) -> None:
    if not commits:
        return
    if published := checkout.history.published(commits):
        raise CheckoutTrouble(
            f"A hook changed the commit after the gate, and {published.holder} already holds it. "
            "Review it with `git show`."
        )
    pins = checkout.pins()
    pins.position(position, None, commits[-1].id)
    pins.write()
    checkout.history.move(commits[-1].id, position.head, "take back a commit that did not pass the gate")


def _blame_hook(
    checkout: Checkout, attempt: Attempt, contents: _Contents, made: Commit | None, refusal: Exception | None
) -> Exception:
    objects = checkout.objects
    now = checkout.snapshots.take(attempt.tree)
    on_disk = objects.diff(attempt.tree, now.tree)
    if made is None:
        # Formatters fix the files and then refuse, expecting to be run again.
        if on_disk.keys() & contents.kept.keys():
            return Rewritten()
        return refusal or CommitRefused("A hook undid the commit.")
    rewritten = objects.diff(contents.tree, made.tree)
    if swept_in := rewritten.keys() - contents.kept.keys() - on_disk.keys():
        return CheckoutTrouble(
            f"A commit hook adds files that are not part of the attempt: {listing(swept_in)}. "
            "Commit or ignore them, or change the hook."
        )
    # A hook may rewrite only what is staged. The gate tests the working tree, so the content goes there.
    checkout.undo({path: Delta(new, old) for path, (old, new) in rewritten.items() if path not in on_disk}, None)
    return Rewritten(rewritten.keys())


def _finish(
    checkout: Checkout, old: Position, snapshot: Snapshot, contents: _Contents, commit: Commit, label: str
) -> Kept:
    objects = checkout.objects
    staged_before = objects.diff(old.head, old.staged).keys() & contents.kept.keys()
    raw_before = {path for path, (raw, _) in objects.diff(old.exact, snapshot.exact).items() if raw.exists}
    objects.note_commit(commit.id, commit.tree)
    replace(Relocations.load(checkout.folder), origins={}).save(checkout.folder)
    with checkout.exclusions() as exclusions:
        exclusions.skip_worktree -= exclusions.sparse & contents.kept.keys()
        exclusions.sparse -= contents.kept.keys()
        if changes_ignore_rules(contents.kept):
            exclusions.add_ignored(checkout.root, snapshot.ignored)
    # After a crash, the owner may have staged or committed newer versions. Those stay.
    newer = objects.diff(old.staged, checkout.index.tree()).keys() | objects.diff(commit.id, checkout.history.head())
    staged = checkout.index.put({path: entry for path, entry in contents.kept.items() if path not in newer})
    position = Position(branch=old.branch, head=commit.id, tree=snapshot.tree, staged=staged, exact=snapshot.exact)
    pins = checkout.pins()
    if contents.owners or staged_before or (raw_before and _holds_more_than_line_ends(checkout, raw_before)):
        pins.owner(old.tree, old.exact, "Before an iteration changed the owner's files", pins.of_position(old))
    pins.position(position, old)
    pins.drop([label] if label else [])
    pins.write()
    return Kept(
        position, commit.id, commit.parent if contents.owners else None, tuple(map(readable, sorted(contents.owners)))
    )


def _holds_more_than_line_ends(checkout: Checkout, paths: set[str]) -> bool:
    """A clean filter can keep part of a file, such as a notebook's outputs, out of every commit."""
    return any("filter" in found for found in checkout.objects.attributes(paths).values())


def pre_commit_line(checkout: Checkout) -> str:
    """Runs the owner's pre-commit hooks on everything uncommitted, from any folder of whichever checkout."""
    hooks = (f"sh -c {shlex.quote(line)} || failed=$?; " for line in checkout.git.hooks("pre-commit"))
    return f'failed=0; cd "./$(git rev-parse --show-cdup)" && git add --all || exit; {"".join(hooks)}exit $failed'
