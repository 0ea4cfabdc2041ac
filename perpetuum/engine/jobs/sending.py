"""Packs a slot's turn or gate as an order."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.errors import Interrupted
from perpetuum.core.jobs import Job
from perpetuum.core.plan import PlanState
from perpetuum.core.state import State
from perpetuum.engine import anchoring, instructions
from perpetuum.engine.custody import Custody
from perpetuum.engine.iteration import EVENT_BYTES
from perpetuum.engine.jobs import terms
from perpetuum.engine.spending import share_of_budget
from perpetuum.fleet import names, parcel
from perpetuum.onboarding.plan_import import JSON_BYTES, sources_named_in
from perpetuum.ratchet import parcels
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail

BRIEF = "evidence/brief.md"
STAY_HERE = ("notify", "notify_command", "tickets", "when", "hidden", "fleet_remote")
"""Settings that may hold a secret, and that no turn needs."""


def pin_of(slot: Loop) -> str:
    """Keeps the slot's latest order, and then its result, from `git gc`."""
    return f"refs/perpetuum/{slot.name}/workers/{slot.slot}/job"


def send(custody: Custody, stop: Callable[[], bool]) -> None:
    """The slot's open turn if it has not ended, and in any case its gate. `watching` sees it off."""
    slot, checkout = custody.loop, custody.checkout
    anchoring.follow(custody)
    turn, server = slot.state.worker.turn, slot.settings.fleet
    assert turn
    assert server
    tree = custody.collect(turn.label).tree
    with share_of_budget(slot, stop) as allowance:
        if stop():
            slot.record(*[on.TurnDropped(outage=True)] * (not turn.ended))
            raise Interrupted
        files, task = _with_imported_plan(slot, _files(slot, turn.label))
        order = parcel.Order(
            contract=_abridged(slot.contract).model_copy(update={"task": task}),
            state=_only_own(slot),
            root=str(checkout.root),
            tree=tree,
            allowance=allowance,
        )
        files[parcel.ORDER] = order.model_dump_json(exclude_defaults=True).encode()
        job_id, position = names.new_job_id(slot.contract, turn.label), custody.position
        trees = (position.tree, tree, *_trees(slot.state))
        commit = parcels.pack(checkout.objects, f"Order {job_id}", position.head or "", files, trees)
        checkout.git.run("update-ref", pin_of(slot), commit)
        job = Job(
            id=job_id,
            server=server,
            remote=slot.settings.fleet_remote or "",
            order=commit,
            tree=tree,
            terms=terms.digest(slot),
            allowance=allowance,
        )
        slot.record(on.JobSent(job=job))


def _abridged(contract: Contract) -> Contract:
    """The loop keeps the time itself."""
    blank = {key: getattr(Settings(), key) for key in STAY_HERE} | {"max_time": timedelta(0)}
    return contract.model_copy(update={"settings": contract.settings.model_copy(update=blank), "destination": None})


def _with_imported_plan(slot: Loop, files: dict[str, bytes]) -> tuple[dict[str, bytes], str]:
    """The task may send the agent to a file that only this machine has. Returns the files, and the task."""
    task = slot.contract.task
    for source in map(Path, sources_named_in(task)[-1:]):
        # A task's text could name any file. The one that was imported has the plan's items.
        text = read_tail(source, JSON_BYTES) if source.is_absolute() and source.is_file() else ""
        if any(unit.title in text for unit in slot.state.plan.units):
            name = f"imported{source.suffix}"
            old, new = (f"comes from {path}." for path in (source, slot.owner_folder / name))
            brief = files.get(BRIEF, b"").replace(old.encode(), new.encode())
            return files | {BRIEF: brief, f"owner/{name}": text.encode()}, task.replace(old, new)
    return files, task


def _only_own(slot: Loop) -> State:
    """A consent goes only to the item that asked, or two machines could each use it."""
    whole, item = slot.whole.state, slot.state.item
    return State(
        phase="running",
        driver=whole.driver and whole.driver.model_copy(update={"pid": None}),
        slots={slot.slot: whole.slots[slot.slot]},
        items={item: whole.items[item]},
        plan=PlanState(units=tuple(unit for unit in whole.plan.units if unit.id == item)),
        questions=tuple(each for each in whole.questions if each.item == item or not (each.action and each.granted)),
        **{key: getattr(whole, key) for key in ("questions_asked", "iterations", "turns", "spend", "done")},
        **{key: getattr(whole, key) for key in ("directions", "cycle", "cycles", "first_measured")},
    )


def _trees(state: State) -> Iterator[str]:
    yield from (state.origin.code, state.origin.tests) if state.origin else ()
    yield from (tree for each in state.asked_changes if each.change for tree in (each.change.before, each.change.after))
    yield from (each.carry.tree for each in state.slots.values() if each.item == state.item and each.carry.tree)


def _files(slot: Loop, label: str) -> dict[str, bytes]:
    state = slot.state
    measurements = (state.worker.measured, *([state.origin.measured] if state.origin else []))
    wanted = [
        *(name for each in measurements for name in (each.lineage, *(check.results for check in each.checks)) if name),
        *(f"bodies/{unit.body}" for unit in state.plan.units if unit.id == state.item and unit.body),
        *(f"owner/{path.name}" for path in slot.owner_folder.glob("[!.]*")),
        *(BRIEF, "evidence/message.md", "notes/failures.json"),
    ]
    texts = {instructions.STORED: instructions.stored(slot), "event.txt": slot.event_text(EVENT_BYTES)}
    return parcel.gather(slot, label, wanted) | {f"loop/{name}": text.encode() for name, text in texts.items() if text}
