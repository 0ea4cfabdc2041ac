"""Hands each finished item over as a draft pull request, and watches those while the loop runs."""

from collections.abc import Callable
from datetime import datetime, timedelta

from perpetuum.core import events as on
from perpetuum.core.decide import limit_reached
from perpetuum.core.errors import CheckoutTrouble, ForgeTrouble, Interrupted
from perpetuum.core.phases import Wait
from perpetuum.core.text import one_line
from perpetuum.engine.custody import checkout_of
from perpetuum.engine.gating import Gatekeeper
from perpetuum.forges import feedback
from perpetuum.modes import queue
from perpetuum.modes.table import shared_mode
from perpetuum.modes.typed import Facts
from perpetuum.parallel import item_assurance, reopening, stacking
from perpetuum.parallel.item_pulls import ItemPulls
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.ratchet.remote import Declined
from perpetuum.store.loop import Loop

PATIENCE = timedelta(minutes=30)
"""How long an ending waits for CI after a push, and for a last look at a forge that is down."""
CI_STARTS_WITHIN = timedelta(minutes=2)
LOOK_WHILE_PENDING = timedelta(minutes=1)
FIRST_PAUSE = timedelta(seconds=2)
LONGEST_PAUSE = timedelta(minutes=5)


class HandingOver:
    """An `Outlet`."""

    def __init__(self, loop: Loop, stop: Callable[[], bool] = lambda: False) -> None:
        self._loop, self._pulls = loop, ItemPulls(loop, stop)
        self._next_look = self._retry_at = loop.clock.now()
        self._looked_after: object = None
        self._pending: list[str] = []
        self._down_since: datetime | None = None
        self._trouble = ""

    def start_for(self, slot: Loop) -> str:
        state, checkout, pulls = slot.state, checkout_of(self._loop), self._pulls
        own, needed = state.pulls.get(state.item), stacking.needed_by(state, state.item).values()
        if own and own.state == "open":
            return pulls.latest(own.branch) or own.commit
        if state.items[state.item].sent_back and (pushed := pulls.latest(pulls.branch_of(state.item))):
            return pushed
        unmerged = [each for each in needed if (each.state, each.base) != ("merged", pulls.destination.base)]
        starts = [(each.state == "open" and pulls.latest(each.branch)) or each.commit for each in unmerged]
        if not starts or len(unmerged) < len(needed):
            starts.append(self._base(afresh=bool(needed or own) or slot.settings.triggered))
        try:
            return stacking.joined(checkout, starts)
        except stacking.Clash as clash:
            why = f"what it depends on conflicts in {clash}. Merge those pull requests first."
            self._give_up(slot, state.item, why)
            raise Interrupted from None

    def objection(self, gatekeeper: Gatekeeper) -> str:
        slot = gatekeeper.custody.loop
        if slot.state.slots[slot.slot].has_kept:
            return item_assurance.examine(gatekeeper)
        with slot.locked() as state:
            unit, pull = next((u for u in state.plan.units if u.id == state.item), None), state.pulls.get(state.item)
            if unit and (closing := state.items[state.item].closing):
                closing = queue.closed(unit, "done", pull.url if pull else closing.note)
                slot.record(on.Finished(closing=Facts(cycle=state.cycles, unshown=pull is None).onto(closing)))
        return ""

    def has_work(self) -> bool:
        now = self._loop.clock.now()
        return not now < self._retry_at and bool(self._loop.state.finished_items or self._is_time_to_look(now))

    def wait(self) -> Wait | None:
        state, now = self._loop.state, self._loop.clock.now()
        if self._down_since and state.finished_items:
            return Wait(kind="outage", why=f"the forge. {self._trouble}", until=self._retry_at)
        if state.busy_slots or limit_reached(self._loop.settings, state, now) or not self._open():
            return None
        if self._down_since:
            is_worth_it = self._retry_at < self._down_since + PATIENCE
            return Wait(kind="outage", why=f"the forge. {self._trouble}", until=self._retry_at) if is_worth_it else None
        return (
            Wait(kind="agent", why=f"CI on {queue.names(self._pending)}", until=self._next_look)
            if self._pending
            else None
        )

    def conclude(self) -> bool:
        with self._loop.locked() as state:
            if (found := item_assurance.of_all(self._loop.settings, state)) != state.assurance:
                self._loop.record(on.Assured(assurance=found))
        return True

    def work(self) -> None:
        loop, had_items = self._loop, bool(self._loop.state.finished_items)
        try:
            (self.hand_over_finished if had_items else self._look)()
        except ForgeTrouble as trouble:
            if had_items and not trouble.passing:
                raise CheckoutTrouble(f"Finished work could not be handed over, and is kept. {trouble}") from None
            self._meet(trouble)
        else:
            loop.record(*[on.Warned(text="The forge answers again.")] * bool(self._trouble))
            self._down_since, self._trouble = None, ""

    def hand_over_finished(self) -> None:
        for item in self._loop.state.finished_items:
            try:
                self._pulls.hand_over(item)
            except Declined as declined:
                self._give_up(self._loop, item, str(declined))

    def refresh(self) -> None:
        for item in self._open():
            self._pulls.look_at(item)

    def _base(self, *, afresh: bool) -> str:
        """The loop's own branch never moves, and may have commits of the owner's that the remote lacks."""
        position = self._loop.state.worker.position
        own = (position and position.head) or ""
        git, remote = checkout_of(self._loop).git, self._pulls.latest(self._pulls.destination.base)
        if not remote or is_ancestor(git, remote, own):
            return own
        return remote if afresh or is_ancestor(git, own, remote) else own

    def _open(self) -> list[str]:
        return [item for item, pull in self._loop.state.pulls.items() if pull.state == "open"]

    def _progress(self) -> object:
        state = self._loop.state
        return state.turns, state.cycles, state.revivals, [pull.commit for pull in state.pulls.values()]

    def _is_time_to_look(self, now: datetime) -> bool:
        """Every --poll, and once more when nothing else is left to do."""
        state = self._loop.state
        if not self._open():
            return False
        return now >= self._next_look or (
            self._looked_after != self._progress() and not state.busy_slots and not queue.startable(state)
        )

    def _look(self) -> None:
        loop, progress, pending = self._loop, self._progress(), []
        for item in self._open():
            if not (found := self._pulls.look_at(item)):
                continue
            forge, pull = self._pulls.courier.forge, loop.state.pulls[item]
            # Someone else's later commit is theirs to answer for. The forge takes a moment to see ours.
            is_ours = found.head == pull.commit or is_ancestor(checkout_of(loop).git, found.head, pull.commit)
            checks = feedback.checks(forge, pull.commit) if is_ours else []
            reviews = feedback.reviews(forge, pull.number, reopening.reviews_heard(pull))
            self._pulls.note(item, failing=tuple(one_line(c.name, 100) for c in checks if c.result == "failed")[:20])
            # It may have been merged while those were read, and a turn costs more than a second look.
            if (news := reopening.unheard(pull, checks, reviews)) and self._pulls.look_at(item):
                reopening.reopen(loop, item, news)
            age = loop.clock.now() - pull.at
            is_due = age < CI_STARTS_WITHIN and is_ours and not checks and self._ran_before(pull.commit)
            if is_due or (age < PATIENCE and any(check.result == "pending" for check in checks)):
                pending.append(item)
        pause = min(loop.settings.poll, LOOK_WHILE_PENDING) if pending else loop.settings.poll
        self._pending, self._looked_after, self._next_look = pending, progress, loop.clock.now() + pause

    def _ran_before(self, commit: str) -> bool:
        """CI that ran on the commit before, or on the base, is about to start on this one."""
        courier = self._pulls.courier
        earlier = (
            courier.git.ask("rev-parse", f"{commit}^"),
            courier.remote.last_fetched(self._pulls.destination.base),
        )
        return any(feedback.checks(courier.forge, each) for each in dict.fromkeys(earlier) if each)

    def _meet(self, trouble: ForgeTrouble) -> None:
        loop, now = self._loop, self._loop.clock.now()
        if not self._trouble:
            loop.record(on.Warned(text=one_line(f"The forge cannot be used for now. Nothing is lost. {trouble}", 600)))
        self._trouble, self._pending = one_line(str(trouble), 300), []
        if trouble.passing:
            self._down_since = self._down_since or now
            self._retry_at = trouble.retry_at or now + min(max(now - self._down_since, FIRST_PAUSE), LONGEST_PAUSE)
        else:
            self._down_since, self._looked_after, self._next_look = None, self._progress(), now + loop.settings.poll

    def _give_up(self, loop: Loop, item: str, why: str) -> None:
        with loop.locked() as state:
            for unit in (each for each in state.plan.units if each.id == item and each.open):
                loop.record(*shared_mode(loop.settings.mode).give_up(loop.contract, state, unit, why))
