"""A throw-away copy of one slot of the loop, so that the guard, the budget and the gate work here as they do there."""

import re
from collections.abc import Mapping
from pathlib import Path

from perpetuum import __version__
from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.core.events import Planned
from perpetuum.core.ownership import Ownership
from perpetuum.core.record import FORMAT
from perpetuum.fleet import parcel
from perpetuum.fleet.parcel import Order
from perpetuum.fleet_worker.messages import Errand, Unfit
from perpetuum.store.catalog import NAME
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.store.state_file import StateFile
from perpetuum.system.clock import Clock

EVENT = "event.txt"
LABEL = re.compile(r"\d[\w-]{0,60}")


def order_in(files: Mapping[str, bytes]) -> Order:
    try:
        order = parcel.read(Order, files, parcel.ORDER)
    except (ValueError, Refused):
        raise Unfit("Its perpetuum cannot read the loop's order. Install the same version on both.") from None
    if order.version != __version__:
        raise Unfit(f"It has perpetuum {__version__}, and the loop {order.version}. Install the same version on both.")
    turns = [slot.worker.turn for slot in order.state.slots.values()]
    if not (NAME.fullmatch(order.contract.name) and len(turns) == 1 and turns[0] and LABEL.fullmatch(turns[0].label)):
        raise Unfit("The order is for no turn.")
    return order


def replicate(root: Path, order: Order, files: Mapping[str, bytes], errand: Errand, clock: Clock) -> Loop:
    loop = Loop(Place(root, root / ".git", root / ".git"), order.contract.name, clock)
    own = {"settings": _settings(order, errand), "task": order.contract.task.replace(order.root, str(root))}
    loop.write_contract(order.contract.model_copy(update=own | {"git_dir": "."}))
    ((number, slot),) = order.state.slots.items()
    worker = slot.worker.model_copy(update={"ownership": Ownership.HELD, "measured_is_stale": False, "suspect": ()})
    changes = {
        "slots": {number: slot.model_copy(update={"git_dir": ".", "worker": worker, "moves": ()})},
        "absent": errand.health.absent,
        "spend": order.state.spend + errand.spent_before,
        "cycle": order.state.cycle and order.state.cycle.model_copy(update={"payload": EVENT}),
    }
    state = order.state.model_copy(update=changes)
    units = (Planned(units=state.plan.units),)
    StateFile(loop.folder / "state.json", state, format=FORMAT, unit_changes=units).save()
    loop.journal.path.touch()
    replica, turn = Loop(loop.place, loop.name, clock).in_slot(number), worker.turn
    assert turn
    replica.make_owner_folder()
    here = {
        name: _moved(content, order.root, root) if name.endswith("/brief.md") else content
        for name, content in files.items()
    }
    parcel.scatter(here, parcel.folders_of(replica, turn.label))
    parcel.scatter(here, {"loop": replica.folder}, r"loop/(event\.txt|instructions\.md)")
    return replica


def _settings(order: Order, errand: Errand) -> Settings:
    """The job's share is all of the budget that this machine sees."""
    settings, rules, most = order.contract.settings, errand.rules, order.state.spend + order.allowance
    changes: dict[str, object] = {"workers": 1, "notify": (), "notify_command": None, "tickets": None, "when": None}
    changes |= {"max_tokens": settings.max_tokens and most.tokens, "max_cost": settings.max_cost and most.cost_usd}
    if rules.sandbox:
        if not settings.sandbox:
            raise Unfit("It serves only loops that have --sandbox.")
        changes |= {"allow_domain": rules.allow_domain, "allow_write": rules.allow_write}
    return settings.model_copy(update=changes)


def _moved(brief: bytes, old_root: str, root: Path) -> bytes:
    return brief.replace(old_root.encode(), bytes(root))
