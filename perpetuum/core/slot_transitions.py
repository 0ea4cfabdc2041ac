"""What events do to the slots, to the items that they work on and to the merge queue."""

import re

from perpetuum.core import circuit_breaker
from perpetuum.core import events as on
from perpetuum.core.items import Carry, ItemWork
from perpetuum.core.slot import Slot
from perpetuum.core.state import State
from perpetuum.core.work import Question, Unit


def is_private(event: on.Event) -> bool:
    """A slot's event that the loop as a whole must not take for its own."""
    return isinstance(event, on.Woke) or (
        isinstance(event, on.Waited) and (event.wait.kind == "agent" or event.wait.crash)
    )


def change_slot(state: State, slot: Slot, event: on.Event, before: State) -> Slot:
    """`slot` is a copy, and its own parts have followed the event. `before` is as it saw the state."""
    match event:
        case on.Assigned(item=item):
            work = state.items.get(item) or state.items.get(event.follows) or ItemWork()
            slot = Slot(item=item, git_dir=slot.git_dir, mail=(*work.mail, *state.mail))
            state.items = {key: each for key, each in state.items.items() if key != event.follows} | {item: work}
            _change_item(state, item, mail=())
        case on.Placed():
            slot.git_dir = event.git_dir
        case on.Begun():
            slot.base, slot.start = event.base, event.start
        case on.Carried():
            slot.carry = event.carry
        case on.SetAside():
            slot.carry = Carry()
        case on.Finished():
            closing = None if slot.owed_a_turn else event.closing
            _change_item(state, slot.item, closing=closing, gains=event.gains or state.items[slot.item].gains)
        case on.Assured():
            _change_item(state, slot.item, assurance=event.assurance)
        case on.Left():
            _leave(state, slot, event)
            slot = Slot(git_dir=slot.git_dir)
        case _:
            _change_turn(state, slot, event, before)
            _change_job(state, slot, event)
    return slot


def _change_job(state: State, slot: Slot, event: on.Event) -> None:
    match event:
        case on.JobSent():
            slot.job = event.job
        case on.JobSeen(seen=seen) if slot.job:
            slot.job = slot.job.model_copy(update={"seen": seen})
            if seen.stage == "working" and seen.machine not in state.machines:
                state.machines = state.machines | {seen.machine: None}
        case on.JobClosed():
            slot.job = None
            if event.machine:
                state.machines = state.machines | {event.machine: event.rest}


def _change_turn(state: State, slot: Slot, event: on.Event, before: State) -> None:
    match event:
        case on.TurnStarted(turn=turn) if turn.assignment.role == "worker":
            slot.reserved = number = int(turn.label)
            slot.owed_a_turn = False
            state.numbered = max(state.numbered, number)
            state.spare_numbers = tuple(each for each in state.spare_numbers if each != number)
        case on.TurnEnded() if ended := before.worker.turn:
            slot.crashes, delivered = 0, before.mail[: ended.mail]
            state.mail = tuple(each for each in state.mail if each not in delivered)
        case on.Waited(wait=wait) if is_private(event):
            slot.wait, slot.crashes = wait, slot.crashes + wait.crash
        case on.Woke():
            slot.wait = None
        case on.Concluded(iteration=iteration) if iteration.counts:
            state.iterations, slot.reserved = before.iterations + 1, 0
            slot.carry = slot.carry if iteration.outcome == "repair" else Carry()
            if iteration.outcome == "kept":
                slot.has_kept = True
                kept = {"base": slot.base, "start": slot.start, "head": iteration.commit, "iteration": iteration.number}
                _change_item(state, slot.item, **kept, sent_back=None, assurance=None)


def _leave(state: State, slot: Slot, left: on.Left) -> None:
    state.spare_numbers = tuple(sorted({*state.spare_numbers, slot.reserved} - {0}))
    state.given_up_in_a_row += left.given_up
    work, others = state.items[slot.item], {key: each for key, each in state.items.items() if key != slot.item}
    mail = tuple(each for each in (*work.mail, *slot.mail) if each not in state.mail)
    work = work.model_copy(update={"message": left.message, "mail": mail})
    if work.closing and not slot.has_kept:
        close(state, work.closing)
    elif work.head or work.mail:
        others[slot.item] = work  # The queue is in the order of finishing.
    state.items = others


def change_queue(state: State, event: on.Event) -> None:
    """For the loop's own events. `state.worker` is a copy."""
    match event:
        case on.Merging():
            state.merge = event.merge
        case on.Abandoned():
            state.merge = None
        case on.Landed() if merge := state.merge:
            worker, state.merge, state.origin = state.worker, None, merge.origin or state.origin
            worker.position, worker.measured_at, worker.measured = event.position, event.position, merge.measured
            commits = {each.item: each.commit for each in event.arrivals}
            for item in merge.items:
                if closing := state.items[item].closing:
                    note = f"Commit {commits[item][:12]}" if item in commits else "The branch had it all already."
                    close(state, closing.now("done", note))
            reopened = {key: ItemWork(mail=each.mail) for key in merge.items if not (each := state.items[key]).closing}
            state.items = {key: each for key, each in state.items.items() if key not in merge.items} | reopened
            state.halves = _halves_without(state, merge.items)
        case on.Bisected(items=items):
            state.halves = (items[: len(items) // 2], items[len(items) // 2 :], *_halves_without(state, items))
        case on.SentBack(item=item):
            times_red = state.items[item].times_red + (not event.clashes)
            _change_item(state, item, closing=None, sent_back=event.refusal, clashes=event.clashes, times_red=times_red)
            _reopen(state, item)
            state.halves = _halves_without(state, (item,))
        case on.Bound() | on.CycleEnded():
            state.given_up_in_a_row = 0


def _halves_without(state: State, items: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    waiting = set(state.finished_items).difference(items)
    return tuple(filter(None, (tuple(each for each in half if each in waiting) for half in state.halves)))


def pass_on(state: State, event: on.Event, before: State) -> None:
    """What the owner says and changes reaches the workers that it concerns."""
    news = state.mail[len(before.mail) :] if isinstance(event, on.Steered | on.Answered) else ()
    asked = next((each for each in state.questions if isinstance(event, on.Answered) and each.id == event.id), None)
    for message in news:
        if item := _asker(state, asked) if asked else _addressee(state, message):
            state.mail = tuple(each for each in state.mail if each != message)
            _tell(state, item, message, asked)
        else:
            for number, slot in state.busy_slots.items():
                _change_slot(state, number, mail=(*slot.mail, message))
    for number, slot in state.busy_slots.items():
        if asked and asked.change and asked.item == slot.item:
            _change_slot(state, number, moves=(*slot.moves, *state.moves[len(before.moves) :]))
        elif state.worker.measured_is_stale and isinstance(event, on.Configured):
            _change_slot(state, number, worker=slot.worker.model_copy(update={"measured_is_stale": True}))


def _asker(state: State, asked: Question) -> str | None:
    """Unless that item is finished, and the answer is for whoever works next."""
    is_open = any(unit.id == asked.item and unit.open for unit in state.plan.units)
    return asked.item if asked.change or (is_open and asked.item not in state.finished_items) else None


def _addressee(state: State, message: str) -> str | None:
    """The open item that a message such as "P3: use tabs" is for."""
    named = re.match(r"#?([\w.-]+)[:,]\s", message)
    return next((u.id for u in state.plan.units if named and u.open and u.id.lower() == named[1].lower()), None)


def _tell(state: State, item: str, message: str, asked: Question | None) -> None:
    """An order, or a no to its change of the tests, keeps the item from landing until a worker has heard it."""
    is_order = asked is None or asked.change is not None
    if number := next((number for number, slot in state.slots.items() if slot.item == item), None):
        slot = state.slots[number]
        _change_slot(state, number, mail=(*slot.mail, message), owed_a_turn=slot.owed_a_turn or is_order)
    else:
        _change_item(state, item, mail=(*state.items.get(item, ItemWork()).mail, message))
    if is_order:
        _change_item(state, item, closing=None)
    if is_order and not number:
        _reopen(state, item)


def close(state: State, unit: Unit) -> None:
    state.plan, state.given_up_in_a_row = state.plan.after(on.Planned(units=(unit,))), 0
    state.worker = state.worker.model_copy()
    circuit_breaker.note_progress(state.worker)


def _reopen(state: State, item: str) -> None:
    units = tuple(unit.now("pending", "") for unit in state.plan.units if unit.id == item and unit.status != "skipped")
    state.plan = state.plan.after(on.Planned(units=units))


def _change_item(state: State, item: str, **changes: object) -> None:
    state.items = state.items | {item: state.items.get(item, ItemWork()).model_copy(update=changes)}


def _change_slot(state: State, number: int, **changes: object) -> None:
    state.slots = state.slots | {number: state.slots[number].model_copy(update=changes)}
