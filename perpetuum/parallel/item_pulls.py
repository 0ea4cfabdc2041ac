"""Pushes one finished item, and opens or updates its pull request. Each step is safe to repeat after a crash."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

from perpetuum.core import events as on
from perpetuum.core.errors import ForgeTrouble
from perpetuum.core.items import ItemWork
from perpetuum.core.pull_requests import Destination, PullRequest
from perpetuum.core.work import Refusal, Unit
from perpetuum.engine.custody import checkout_of
from perpetuum.engine.pulls.courier import Courier
from perpetuum.engine.pulls.whole_loop import courier_of
from perpetuum.forges import pulls
from perpetuum.forges.records import Pull
from perpetuum.modes import queue
from perpetuum.modes.typed import Facts
from perpetuum.parallel import stacking
from perpetuum.parallel.item_assurance import UNSEEN
from perpetuum.ratchet import item_branches
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.ratchet.remote import Declined
from perpetuum.store.loop import Loop
from perpetuum.views.history import Timeline
from perpetuum.views.pull_body import item_body, public_view, title_of
from perpetuum.views.pull_text import without_closing_words

MOST_TIMES_OVERTAKEN = 3


class ItemPulls:
    def __init__(self, loop: Loop, stop: Callable[[], bool]) -> None:
        assert loop.contract.destination
        self.destination: Destination = loop.contract.destination
        self._loop, self._stop, self._history = loop, stop, Timeline()
        self._checkout = checkout_of(loop, anywhere=loop.place.sibling("."))

    @cached_property
    def _courier(self) -> Courier:
        return courier_of(self._loop, self._stop)

    @property
    def courier(self) -> Courier:
        self._courier.require_still(self.destination)
        return self._courier

    def branch_of(self, item: str) -> str:
        """An item that is done afresh, after its pull request was merged or closed, needs a branch of its own."""
        known, first = self._loop.state.pulls.get(item), item_branches.branch_of(self._loop.name, item)
        return first if known is None else known.branch if known.state == "open" else f"{first}.{known.number}"

    def latest(self, branch: str) -> str | None:
        """While the forge is down, as it was last seen."""
        with suppress(ForgeTrouble):
            return self.courier.remote.fetch(branch)
        return self._courier.remote.last_fetched(branch)

    def hand_over(self, item: str) -> None:
        loop, courier = self._loop, self.courier
        if (known := loop.state.pulls.get(item)) and known.state == "open":
            self.look_at(item)
        if item not in loop.state.finished_items:
            return
        work, branch, known = loop.state.items[item], self.branch_of(item), loop.state.pulls.get(item)
        known = known if known and known.state == "open" else None
        if not self._checkout.objects.diff(work.base, work.head):
            self._record(item, work, known, is_update=True)
        elif known is None and (reason := self._began_on_older(item, work)):
            loop.record(on.SentBack(item=item, refusal=Refusal(step="merge", reason=reason)))
        elif commit := self._push(item, work, branch, is_ours=known is not None):
            record = self._draft(item, work, commit, branch, known)
            unit, found = self._unit(item), courier.find(branch, known)
            if found is None:
                title = title_of(public_view(loop), unit.title)
                found = courier.open(branch, record.base, title, self._body(unit, record))
            elif found.state == "open":
                courier.rewrite(found, self._body(unit, record.model_copy(update={"base": found.base})))
            facts = {"number": found.number, "url": found.url, "state": found.state, "base": found.base}
            self._record(item, work, record.model_copy(update=facts), is_update=known is not None)
            for other in record.conflicts:
                self.look_at(other)

    def look_at(self, item: str) -> Pull | None:
        """Brings the record, the base and the body up to date. None: it is no longer open."""
        loop, courier = self._loop, self.courier
        found = pulls.numbered(courier.forge, loop.state.pulls[item].number)
        if found is None or found.state != "open":
            self._leave_alone(item, found)
            return None
        base, merged = found.base, {p.branch: p.base for p in loop.state.pulls.values() if p.state == "merged"}
        while base in merged:
            base = merged.pop(base)
        record = loop.state.pulls[item].model_copy(update={"base": base})
        record = record.model_copy(update={"outdated": self._outdated(record, found.head)})
        found = courier.rewrite(found, self._body(self._unit(item), record), base)
        is_news = record.outdated and not loop.state.pulls[item].outdated
        self.note(item, f"is out of date: {record.outdated}" if is_news else "", base=base, outdated=record.outdated)
        return found

    def note(self, item: str, news: str = "", **changes: object) -> None:
        with self._loop.locked() as state:
            if (changed := state.pulls[item].model_copy(update=changes)) != state.pulls[item]:
                self._loop.record(on.PullChanged(item=item, pull=changed, news=news))

    def _began_on_older(self, item: str, work: ItemWork) -> str:
        """While it was worked on, what it depends on may have been fixed, or squashed into the base."""
        git, remote, state = self._checkout.git, self.courier.remote, self._loop.state
        if work.times_red >= MOST_TIMES_OVERTAKEN or remote.branches(self.branch_of(item)):
            return ""
        for key in (key for key, each in stacking.needed_by(state, item).items() if each.state == "open"):
            self.look_at(key)
        for key, pull in stacking.needed_by(self._loop.state, item).items():
            is_merged = (pull.state, pull.base) == ("merged", self.destination.base)
            if not (
                (is_merged or pull.state == "open") and (tip := remote.fetch(pull.base if is_merged else pull.branch))
            ):
                continue
            if is_merged and is_ancestor(git, pull.commit, work.base) and not is_ancestor(git, pull.commit, tip):
                return f"{key}, which it depends on, was merged meanwhile, and it now lies on top of {pull.base}."
            if not (is_merged or is_ancestor(git, tip, work.base)):
                return f"{key}, which it depends on, has changed meanwhile, and it now lies on top of that."
        return ""

    def _outdated(self, pull: PullRequest, head: str) -> str:
        remote, git, state = self.courier.remote, self._checkout.git, self._loop.state
        if not (pull.builds_on and (tip := remote.fetch(pull.base))):
            return ""
        head = pull.commit if head == pull.commit else remote.fetch(pull.branch) or pull.commit
        if is_ancestor(git, tip, head):
            return ""
        parents = [state.pulls[key] for key in pull.builds_on if key in state.pulls]
        if parent := next((each for each in parents if (each.state, each.branch) == ("open", pull.base)), None):
            return f"#{parent.number} has changed since, and nothing has tested the two together."
        if not stacking.conflicts(self._checkout, head, tip):
            return ""
        squashed = [p for p in parents if p.state == "merged" and not is_ancestor(git, p.commit, tip)]
        fork = git.ask("merge-base", squashed[0].commit, head) if len(squashed) == 1 == len(parents) else None
        cure = f" On its branch, type: `git rebase --onto origin/{pull.base} {fork[:12]}`" if fork else ""
        return f"It conflicts with {pull.base}.{cure}"

    def _leave_alone(self, item: str, found: Pull | None) -> None:
        loop, fate = self._loop, found.state if found else "closed"
        with loop.locked() as state:
            pull, unit = state.pulls[item], self._unit(item)
            if unit.open or (pull.reopened and unit.status == "failed"):
                loop.record(on.Planned(units=(queue.closed(unit, "done", pull.url),)))
                if state.items.get(item, ItemWork()).head:
                    loop.record(on.Warned(text=f"A fix to {item} came too late. It is on your branch {pull.branch}."))
            self.note(
                item, f"was {fate}", state=fate, base=found.base if found else pull.base, reopened=False, failing=()
            )

    def _push(self, item: str, work: ItemWork, branch: str, *, is_ours: bool) -> str | None:
        """The item's commit. None: others have pushed meanwhile, and it has to pass the gate on top of that."""
        git, remote = self._checkout.git, self.courier.remote
        there, tree = remote.fetch(branch), self._checkout.objects.tree_of(work.head)
        if there and not is_ancestor(git, there, work.base):
            trailers = (f"--grep=^Perpetuum-Loop: {self._loop.name}$", f"--grep=^Perpetuum-Item: {item}$")
            ours = git.line("log", "--format=%H %T %P", "--all-match", *trailers, there, f"^{work.base}", "--")
            if same := [line.split()[0] for line in ours.splitlines() if line.split()[1:] == [tree, work.base]]:
                return same[0]
            if not (ours or is_ours):
                raise Declined(f"{branch} on {remote.address} is someone else's.")
            if work.times_red >= MOST_TIMES_OVERTAKEN:
                raise Declined(f"Others keep pushing to {branch}.")
            reason = "its pull request has had other commits meanwhile, and it now lies on top of them."
            self._loop.record(on.SentBack(item=item, refusal=Refusal(step="merge", reason=reason)))
            return None
        commit = item_branches.commit_on(git, work.base, tree, without_closing_words(work.message))
        remote.push(commit, branch, there)
        return commit

    def _draft(self, item: str, work: ItemWork, commit: str, branch: str, known: PullRequest | None) -> PullRequest:
        state = self._loop.state
        others = {key: each for key, each in state.pulls.items() if key != item}
        base_tip = self.latest(self.destination.base) if others else None
        latest = {
            "commit": commit,
            "at": self._loop.clock.now(),
            "assurance": work.assurance or UNSEEN,
            "conflicts": tuple(stacking.in_conflict(self._checkout, commit, others, base_tip)),
            "failing": (),
            "reopened": False,
        }
        if known:
            return known.model_copy(update=latest)
        needed = stacking.needed_by(state, item)
        open_ones = [each.branch for key, each in needed.items() if each.state == "open" and self.look_at(key)]
        tips = {name: tip for name in open_ones if (tip := self.courier.remote.fetch(name))}
        base = stacking.stacked_on(self._checkout, work.base, tips) or self.destination.base
        place = {"number": 0, "url": "", "branch": branch, "base": base, "builds_on": tuple(needed)}
        return PullRequest.model_validate(place | latest)

    def _record(self, item: str, work: ItemWork, pull: PullRequest | None, *, is_update: bool) -> None:
        """The unit keeps its criteria and its dependencies, since a review may reopen it."""
        with self._loop.locked() as state:
            closing = None
            if item in state.finished_items and state.items[item].head == work.head:
                closing = queue.closed(self._unit(item), "done", pull.url if pull else "In the end it changed nothing.")
                closing = Facts(cycle=state.cycles, unshown=pull is None).onto(closing)
            self._loop.record(on.HandedOver(item=item, pull=pull, closing=closing, is_update=is_update))
        item_branches.delete(self._checkout, item, work.head)

    def _unit(self, item: str) -> Unit:
        return next(unit for unit in self._loop.state.plan.units if unit.id == item)

    def _body(self, unit: Unit, pull: PullRequest) -> str:
        for _ in self._history.catch_up(self._loop):
            pass
        return item_body(public_view(self._loop), self.destination, unit, pull, self._history)
