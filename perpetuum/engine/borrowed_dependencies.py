"""Removes the agent's links into another checkout, through which a check would change the owner's dependencies."""

import os
from collections.abc import Iterable
from pathlib import Path

from perpetuum.core.events import Steered
from perpetuum.core.text import one_line
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.machine import Machine
from perpetuum.ratchet.exclusions import is_dependency_folder
from perpetuum.ratchet.turn_times import TurnTimes
from perpetuum.system.files import listing
from perpetuum.workspace.in_place import InPlace


def cut_links(kit: GateKit, workspace: InPlace, *, is_done: bool) -> list[str]:
    """Returns notes for the owner. A message would cost an agent that `is_done` one more turn."""
    root, snapshot, custody = workspace.root, workspace.attempt.snapshot, kit.custody
    links = [path for path in (*snapshot.ignored, *snapshot.left_out) if (root / path).is_symlink()]
    if not (links and (others := kit.copier().other_checkouts())):
        return []
    turns = TurnTimes(custody.checkout.folder)
    agents = (path for path in links if turns.include((root / path).lstat().st_ctime_ns))
    if not (links := [path for path in agents if _borrows(root / path, root, others)]):
        return []
    for path in links:
        (root / path).unlink()
    if not is_done:
        custody.loop.record(Steered(mail=(custody.notice("linked", links=one_line(listing(links))),)))
    note = f"Removed the agent's link {listing(links)}, through which your own dependencies could have been changed."
    machine = Machine(kit, workspace)
    return [note, fault] if machine.may_set_up and (fault := machine.set_up()) else [note]


def _borrows(link: Path, root: Path, others: Iterable[Path]) -> bool:
    target = Path(os.path.realpath(link))
    return is_dependency_folder(target) and root not in target.parents and not set(others).isdisjoint(target.parents)
