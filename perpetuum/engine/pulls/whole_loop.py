"""One pull request for all that a loop has kept: on `perpetuum pr`, and by itself with --pr."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from filelock import FileLock

from perpetuum.core.errors import ForgeTrouble, Interrupted, Refused
from perpetuum.core.events import HandedOver, PullChanged, Warned
from perpetuum.core.pull_requests import WHOLE, PullRequest, branch_for
from perpetuum.core.text import one_line
from perpetuum.engine.pulls.consenting import of_yours
from perpetuum.engine.pulls.courier import Courier
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.store.loop import Loop
from perpetuum.views.pull_body import loop_body, public_view, title_of
from perpetuum.workspace.starting_branch import starting_branch

PATIENCE = timedelta(hours=1)
"""How long a runner whose loop has ended stays for a forge that is down."""
FIRST_PAUSE = timedelta(seconds=5)
LONGEST_PAUSE = timedelta(minutes=5)


class NothingToDo(Refused):
    pass


def courier_of(loop: Loop, stop: Callable[[], bool] = lambda: False) -> Courier:
    """In the loop's own checkout while that exists, so that hooks see its files."""
    root = loop.place.root if loop.place.root.is_dir() else loop.place.sibling(".").root
    return Courier(root, loop.contract, loop.clock, stop)


def hand_over(loop: Loop, courier: Courier, tell: Callable[[str], None]) -> PullRequest:
    """Safe to repeat, after a crash at any point too."""
    with FileLock(loop.folder / "pull-request.lock"):
        commit, branch, known = _work_of(loop, courier.git), branch_for(loop.name), loop.state.pulls.get(WHOLE)
        agreed = loop.contract.destination
        destination = courier.destination(agreed.base if agreed else _started_from(loop))
        if (found := courier.find(branch, known)) and found.state != "open":
            if known and known.number == found.number:
                known = known.model_copy(update={"state": found.state})
                loop.record(*[PullChanged(pull=known)] * (known != loop.state.pulls[WHOLE]))
            if found.state == "closed":
                raise NothingToDo(f"{found.url} was closed, so it is left alone. To update it, reopen it first.")
            if commit in (found.head, known and known.commit) or is_ancestor(courier.git, commit, found.head):
                raise NothingToDo(f"{found.url} was merged, and the loop has kept nothing since.")
        if (base_tip := courier.remote.fetch(destination.base)) and is_ancestor(courier.git, commit, base_tip):
            raise NothingToDo(f"{destination.base} on {destination.url} has all the work of loop {loop.name} already.")
        if unpushed := courier.owners_commits(commit, destination.base):
            tell(f"perpetuum note: {branch} also publishes {of_yours(unpushed)}.")
        _push(loop, courier, commit, known)
        view, is_open = public_view(loop), found is not None and found.state == "open"
        if found and is_open:
            pull = courier.rewrite(found, loop_body(view, destination))
        else:
            title = title_of(view, loop.contract.task)
            pull = courier.open(branch, destination.base, title, loop_body(view, destination))
        record = PullRequest(
            number=pull.number,
            url=pull.url,
            branch=branch,
            base=pull.base,
            commit=commit,
            at=loop.clock.now(),
            told=loop.state.progress_mark,
        )
        loop.record(HandedOver(pull=record, is_update=is_open))
        return record


def hand_over_if_due(loop: Loop, tell: Callable[[str], None], stop: Callable[[], bool], *, patient: bool) -> bool:
    """With --pr. False: it failed, which has been told. `patient`: wait for a forge that is down."""
    deadline, pause, courier, agreed = loop.clock.now() + PATIENCE, FIRST_PAUSE, None, loop.contract.destination
    with suppress(Interrupted):
        while agreed and loop.state.owes_pull_request(loop.settings) and not stop():
            try:
                (courier := courier or courier_of(loop, stop)).require_still(agreed)
                hand_over(loop, courier, tell)
            except NothingToDo as reason:
                _settle(loop, str(reason))
                break
            except (ForgeTrouble, Refused) as trouble:
                again = (
                    isinstance(trouble, ForgeTrouble)
                    and trouble.passing
                    and (trouble.retry_at or loop.clock.now() + pause)
                )
                if not (patient and again and again <= deadline):
                    text = one_line(f"The work is kept, but was not handed over. {trouble}", 900)
                    loop.record(*[Warned(text=text)] * (text not in loop.state.warnings[-1:]))
                    return False
                if pause == FIRST_PAUSE:
                    tell(f"perpetuum waits to open the pull request. {trouble}")
                loop.clock.sleep((again - loop.clock.now()).total_seconds(), stop)
                pause = min(2 * pause, LONGEST_PAUSE)
            else:
                break
    return True


def _settle(loop: Loop, why: str) -> None:
    with loop.locked() as state:
        loop.record(*[Warned(text=why)] * (why not in state.warnings[-1:]))
        if known := state.pulls.get(WHOLE):
            loop.record(PullChanged(pull=known.model_copy(update={"told": state.progress_mark})))


def _started_from(loop: Loop) -> str:
    position = loop.state.worker.position
    if loop.settings.worktree or loop.settings.branch:
        return starting_branch(loop.place.sibling(".").root, loop.contract) or ""
    return position.branch.removeprefix("refs/heads/") if position else ""


def _work_of(loop: Loop, git: Git) -> str:
    """Never a commit that has yet to pass the gate, nor one that the owner has made on their own branch since."""
    worker, settings, last = loop.state.worker, loop.settings, None
    if position := worker.position:
        on_branch = worker.ownership.with_owner and git.ask("rev-parse", "--quiet", "--verify", position.branch)
        tip = on_branch or position.head
        last = tip and git.ask("rev-list", "-1", f"--grep=^Perpetuum-Loop: {loop.name}$", tip, "--")
        if last and tip and (settings.worktree or settings.branch):
            return tip
    if not last:
        raise Refused(f"The branch of loop {loop.name} has no commit that it kept, so there is nothing to hand over.")
    return last


def _push(loop: Loop, courier: Courier, commit: str, known: PullRequest | None) -> None:
    """After a rebase it replaces what we pushed ourselves, if all that goes is the loop's own."""
    git, branch = courier.git, branch_for(loop.name)
    there = courier.remote.fetch(branch)
    if there and is_ancestor(git, commit, there) and not (known and there == known.commit != commit):
        return
    if there and not is_ancestor(git, there, commit):
        not_ours = ("--invert-grep", f"--grep=^Perpetuum-Loop: {loop.name}$", "--cherry-pick", "--left-only")
        if not known or there != known.commit or git.line("rev-list", *not_ours, f"{there}...{commit}", "--"):
            raise Refused(
                f"{branch} on {courier.remote.address} has commits that the loop's branch lacks. Nothing was pushed. "
                f"Take them in with `git pull --no-rebase origin {branch}` on that branch, then type `perpetuum pr`."
            )
    courier.remote.push(commit, branch, there)
