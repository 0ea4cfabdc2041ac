"""`drop`: reverts a kept iteration with a new commit. While a driver has the checkout, it does that between turns."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from shlex import quote
from typing import NamedTuple

from perpetuum.core import events as on
from perpetuum.core.errors import CheckoutTrouble, Obstacle, PerpetuumError, Refused
from perpetuum.core.text import one_line
from perpetuum.core.undoing import Drop
from perpetuum.core.work import Measurements
from perpetuum.engine import following, slots
from perpetuum.engine.control import settle
from perpetuum.engine.trial_run import TrialRun, trial_run
from perpetuum.liveness import in_a_turn
from perpetuum.ratchet import item_branches
from perpetuum.ratchet.advance import advance, holder_of, require_way_clear
from perpetuum.ratchet.combine import combine
from perpetuum.ratchet.objects import empty_tree
from perpetuum.ratchet.successors import log
from perpetuum.steering.fates import GONE, Ledger, Piece, fates_of
from perpetuum.steering.rewrites import undoing
from perpetuum.steering.sync import sync
from perpetuum.store.loop import Loop, sole_writer
from perpetuum.store.place import Place
from perpetuum.system.files import listing, readable

Show = Callable[[str], None]


class NotDropped(PerpetuumError):
    pass


def drop(loop: Loop, home: Place, number: int, reason: str, show: Show) -> list[str]:
    """Returns what to tell the owner."""
    piece = _piece(loop, Ledger(loop), number)
    wanted = Drop(iteration=number, reason=reason, item=piece.units[0].id if piece.units else "")
    with ExitStack() as held:
        if _get_checkout(loop, held):
            try:
                return carry_out(loop, home, wanted, show)
            except CheckoutTrouble as trouble:
                raise NotDropped(f"Iteration {number} stays. {trouble}") from None
    loop.record(on.DropRequested(drop=wanted))
    return [f"The loop is at work, so it drops iteration {number} itself, between two turns. Its log will say how."]


def carry_out_requested(loop: Loop, show: Show, stop: Callable[[], bool], take_up: Callable[[], None]) -> None:
    """For a driver that has let go of the checkout. `take_up` comes between the commit and the change to the plan."""
    for wanted in loop.state.due_drops:
        try:
            said = carry_out(loop, loop.place, wanted, show, stop, take_up)
            loop.record(on.Warned(text=one_line(" ".join(said), 1500)))
        except (CheckoutTrouble, NotDropped, Refused) as fault:
            loop.record(on.DropRefused(iteration=wanted.iteration, why=one_line(str(fault), 1500)))


def carry_out(
    loop: Loop,
    home: Place,
    wanted: Drop,
    show: Show,
    stop: Callable[[], bool] = lambda: False,
    take_up: Callable[[], None] = lambda: None,
) -> list[str]:
    sync(loop)
    for slot in (each for each in loop.slots if wanted.item and each.state.item == wanted.item):
        slots.leave(slot)
    ledger = Ledger(loop)
    piece = _piece(loop, ledger, wanted.iteration)
    commit = fates_of(loop, loop.state, is_held=False).now.get(wanted.iteration, piece.commit)
    if commit == GONE:
        take_up()
        following.record(loop, undoing(loop.state, [piece], wanted))
        said = [f"Iteration {wanted.iteration} is already off the branch."]
    else:
        with trial_run(loop, home, "drop", show) as trial:
            trial.stop = stop
            reverter = _Reverter(trial, home, piece, commit, wanted)
            said = reverter.on_the_branch(take_up) if piece.landed else reverter.on_its_items_branch()
    sync(loop)
    return [*said, *_what_follows(loop, ledger, piece, wanted)]


def _get_checkout(loop: Loop, held: ExitStack) -> bool:
    """Whether no driver has it, and no turn is under way or waits for the gate of one."""
    if loop.place.git_dir.is_dir():
        if not loop.state.active:
            settle(loop)
        try:
            held.enter_context(sole_writer(loop.place, patience=1))
        except Refused:
            if loop.place.claimed_by() != loop.name:
                raise
            return False
    state = loop.state
    return not (in_a_turn(loop, state) or (state.active and not state.worker.ownership.with_owner))


def _piece(loop: Loop, ledger: Ledger, number: int) -> Piece:
    if piece := next((each for each in ledger.pieces if number in each.iterations), None):
        return piece
    raise Refused(f"Loop {loop.name} has no kept iteration {number}. To see them: perpetuum log --name {loop.name}")


def _what_follows(loop: Loop, ledger: Ledger, piece: Piece, wanted: Drop) -> Iterator[str]:
    again, items = f"perpetuum drop {wanted.iteration} REASON --name {loop.name}", [unit.id for unit in piece.units]
    if items and wanted.reason:
        skip = f"perpetuum nudge SKIP {items[0]} --name {loop.name}"
        yield f"{listing(items)} is open again, with your reason. To skip it instead: {skip}"
    elif items:
        yield f"{listing(items)} is skipped, as you gave no reason. To have it done differently: {again}"
    elif loop.state.reason == "completed":
        yield f"It counts as not wanted. To have it done differently: {again}"
    elif wanted.reason:
        yield "The next brief carries your reason."
    else:
        yield f"The next brief says that it is not wanted. To have it done differently: {again}"
    needing = {key for key, unit in ledger.as_opened.items() if not set(items).isdisjoint(unit.depends_on)}
    units = [unit for unit in loop.state.plan.units if unit.id in needing]
    if built_on := [unit.id for unit in units if unit.status == "done"]:
        yield f"Built on it, and still on the branch: {listing(built_on, 10)}."
    if not wanted.reason and (waiting := [unit.id for unit in units if unit.open]):
        yield f"These depend on it, and will now be worked without it unless you skip them: {listing(waiting, 10)}."


class _Reverter(NamedTuple):
    trial: TrialRun
    home: Place
    piece: Piece
    commit: str
    wanted: Drop

    def on_the_branch(self, take_up: Callable[[], None]) -> list[str]:
        trial, loop, checkout = self.trial, self.trial.loop, self.trial.checkout
        ref = loop.state.worker.position.branch if loop.state.worker.position else ""
        if not ref or (tip := checkout.history.resolve(ref)) is None:
            raise self._refusal("The loop's branch no longer exists, or it had none.")
        self._require_commit_of_its_own()
        tree, branch = self._without_it(tip), ref.removeprefix("refs/heads/")
        if holder := trial.holder_of(branch):
            require_way_clear(checkout.objects, holder, tip, tree)
        measured, red = self._gate(tip, tree)
        revert = self._commit(tip, tree)
        loop.record(on.DropRequested(drop=self.wanted))  # After a kill, this is how the reason reaches the agent.
        try:
            if not advance(checkout, branch, tip, revert, f"drop iteration {self.wanted.iteration}", trial.timeout):
                raise CheckoutTrouble(f"{branch} moved while the checks ran. Type the command again.")
        except CheckoutTrouble as trouble:
            loop.record(on.DropRefused(iteration=self.wanted.iteration, why=one_line(str(trouble), 1500)))
            raise
        with suppress(Obstacle):  # The driver meets that again at once.
            take_up()
        following.catch_up(loop, measured if loop.state.worker.ownership.with_owner else None)
        return [
            f"Reverted {self._named} with commit {revert[:7]} on {branch}. To undo that: {self._reverting(revert)}",
            *([f"Without it, this fails again: {listing(red, 3)}."] if red else []),
        ]

    def on_its_items_branch(self) -> list[str]:
        """With no gate: whatever becomes of the item has to pass that before it lands."""
        loop, checkout, item = self.trial.loop, self.trial.checkout, self.wanted.item
        if (work := loop.state.items.get(item)) is None or not work.head:
            went_out = loop.settings.hands_over_items
            how = "went out as a pull request, so change it there" if went_out else "brought no commit"
            raise NotDropped(f"Iteration {self.wanted.iteration} belongs to {item}, which {how}.")
        tip = item_branches.as_left(checkout, item, work, work.base).head
        revert = self._commit(tip, self._without_it(tip))
        with checkout.writing():
            item_branches.pin(checkout, item, work.start, revert)
        following.record(loop, undoing(loop.state, [self.piece], self.wanted, head=revert))
        item_branches.save(checkout, item, loop.state.items[item])
        branch = item_branches.branch_of(loop.name, item)
        return [f"Reverted {self._named} with commit {revert[:7]} on {branch}, which has not landed."]

    @property
    def _named(self) -> str:
        others = [str(number) for number in self.piece.iterations if number != self.wanted.iteration]
        together = f", and {', '.join(others)} that landed with it" if others else ""
        return f"iteration {self.wanted.iteration} ({one_line(self.piece.summary, 100)}){together},".rstrip(",")

    @property
    def _parent(self) -> str:
        return self.trial.checkout.git.ask("rev-parse", "--verify", f"{self.commit}^") or empty_tree(self.commit)

    def _require_commit_of_its_own(self) -> None:
        now = fates_of(self.trial.loop, self.trial.loop.state, is_held=False).now
        if others := [str(n) for n, commit in now.items() if commit == self.commit and n not in self.piece.iterations]:
            raise self._refusal(f"It was squashed into one commit with {listing(others)}.")

    def _without_it(self, tip: str) -> str:
        checkout = self.trial.checkout
        tree, conflicts = combine(checkout.objects, self.commit, tip, self._parent)
        if conflicts:
            later = log(checkout.git, [tip], [self.commit])
            touching = (
                each for each in later if set(conflicts) & checkout.objects.diff(each.parents[0], each.id).keys()
            )
            numbers = [number for each in touching for _, number in each.marks][::-1][:10]
            first = f" Drop these iterations first, in this order: {', '.join(numbers)}." if numbers else ""
            raise self._refusal(
                f"Later work conflicts with reverting it, in {listing(map(readable, conflicts))}.{first}"
            )
        return tree

    def _gate(self, tip: str, tree: str) -> tuple[Measurements | None, set[str]]:
        """What failed before the iteration may fail again. Anything else that breaks was built on it."""
        trial = self.trial
        if not (trial.settings.check or trial.settings.metric):
            return None, set()
        measured = trial.measure(tip, "running the checks without it", tree)
        if red := trial.failing(measured):
            red -= trial.failing(trial.measure(tip, "running the checks on the branch"))
        before = trial.checkout.objects.tree_of(self._parent)
        if red and (broken := red - trial.failing(trial.measure(tip, "running the checks as they were", before))):
            raise self._refusal(f"Later work needs it, and without it the checks turn red: {listing(broken, 3)}.")
        return measured, red

    def _commit(self, tip: str, tree: str) -> str:
        subject = self.trial.checkout.git.line("log", "-1", "--format=%s", self.commit)
        body = "\n\n".join(filter(None, (f"This reverts commit {self.commit}.", self.wanted.reason)))
        trailers = (f"Perpetuum-Loop: {self.trial.loop.name}", f"Perpetuum-Dropped: {self.wanted.iteration}")
        return self.trial.commit(tree, (tip,), f'Revert "{subject}"', body, *trailers)

    def _refusal(self, cause: str) -> NotDropped:
        return NotDropped(
            f"Iteration {self.wanted.iteration} stays. {cause} "
            f"To take it out by hand, which the loop notices: {self._reverting(self.commit)}"
        )

    def _reverting(self, commit: str) -> str:
        """Typed where the owner is, it acts on the branch that has the iteration."""
        loop = self.trial.loop
        own = loop.state.worker.position.branch.removeprefix("refs/heads/") if loop.state.worker.position else ""
        branch = own if self.piece.landed else item_branches.branch_of(loop.name, self.wanted.item)
        git = "git"
        if holder := holder_of(self.trial.checkout.git, branch):
            git = self.home.git_in(holder.root)
        elif self.trial.checkout.history.resolve(f"refs/heads/{branch}"):
            git = f"git switch --ignore-other-worktrees {quote(branch)} && git"
        return f"{git} revert {commit[:12]}"
