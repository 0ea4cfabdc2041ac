"""Makes a slot's worktree ready for its item, and lays the item's earlier work into it."""

import re
import shlex
import shutil
from collections.abc import Callable

from perpetuum.core import events as on
from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.file_kinds import names_dependencies
from perpetuum.core.items import CONFLICT_NOTE, Carry
from perpetuum.core.origin import Origin
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.engine import anchoring, slots, worktrees
from perpetuum.engine.baseline import Baseline
from perpetuum.engine.custody import Custody, checkout_of
from perpetuum.engine.failures import Failures
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.machine import Machine
from perpetuum.engine.setting_up import set_up
from perpetuum.gate.markers import CONFLICT, FILE_BYTES
from perpetuum.ratchet import handover, item_branches, laying
from perpetuum.ratchet.combine import Combined, combine
from perpetuum.ratchet.merge import merge
from perpetuum.ratchet.objects import FILE, Objects, TreeEntry, news
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.files import listing, readable
from perpetuum.workspace import branches


def begin(slot: Loop, start: str, show: Callable[[str], None], stop: Callable[[], bool]) -> None:
    """All tests that `start` has count as the owner's, so that no item can undo what another has landed."""
    whole = slot.whole.state
    _put_worktree_at(slot, start, show, stop)
    custody, tip = Custody(slot), whole.worker
    position = handover.baseline(custody.checkout)
    Failures(excused=Failures.load(slot.folder).excused).save(slot.private)
    slot.record(on.Held(position=position))
    if tip.position and tip.position.tree == position.tree and not tip.measured_is_stale:
        measured = tip.measured.model_copy(update={"guarded": custody.ignored.baseline(), "lineage": None})
    else:
        measured = Baseline(GateKit(custody, stop, show)).measure_here()
    tests = with_declared_changes(custody.checkout.objects, custody.position.tree, slot.state)
    fault = whole.origin.copy_fault if whole.origin else ""
    origin = Origin(code=custody.position.tree, tests=tests, measured=measured, copy_fault=fault)
    anchoring.pin(custody, origin)
    begun = on.Begun(base=start, start=custody.position.tree)
    slot.record(on.Measured(standing=measured), on.Anchored(origin=origin, moves=len(slot.state.moves)), begun)


def with_declared_changes(objects: Objects, tests: str, seen: State) -> str:
    """The owner's tests, with the changes that one item has declared and without those that were declined."""
    for question in seen.asked_changes:
        if change := question.change:
            stands = question.granted or question.answer is None
            old, new = (change.before, change.after) if stands else (change.after, change.before)
            if stands or change in seen.declined_changes:
                tests = merge(objects, old, tests, new).tree
    return tests


def carry_earlier_work(kit: GateKit) -> None:
    """As an attempt, which has to pass the gate here. Until it has, the item's branch stays as it was."""
    custody, slot = kit.custody, kit.custody.loop
    own, work, checkout = slot.state.slots[slot.slot], slot.state.items[slot.state.item], custody.checkout
    if not work.head or own.has_kept or own.carry.head:
        return
    if (half_laid := custody.collect(custody.spare_label)).changes:
        set_aside(checkout, half_laid, custody.spare_label)
    position, span = custody.position, item_branches.as_left(checkout, own.item, work, own.base)
    combined = combine(checkout.objects, span.base, own.base, span.head)
    changed = checkout.objects.diff(own.base, combined.tree)
    notes = _notes_on_unmarked(custody, combined, {"ours": own.base, "theirs": span.head})
    tree = checkout.objects.graft(position.tree, news(changed) | notes)
    with checkout.writing():
        item_branches.pin(checkout, own.item, tree, span.head)
    attempt = laying.lay(checkout, position, tree, custody.spare_label)
    clashes = tuple(map(readable, combined.conflicts))
    if slot.settings.setup and any(map(names_dependencies, changed)) and not any(map(names_dependencies, clashes)):
        custody.warn(*filter(None, [Machine(kit, kit.workspace(attempt)).set_up()]))
    refusal = work.sent_back if work.sent_back and not work.clashes else None
    told = custody.notice(
        "carried",
        files=one_line(listing(changed, 20), 600),
        clashes=one_line(listing(clashes, 20), 600) if clashes else "",
        notes=one_line(listing(notes, 20), 600) if notes else "",
        reason=refusal.reason if refusal else "",
        detail=refusal.detail if refusal else "",
        others=one_line("; ".join(_subjects_since(custody, span.base, own.base)), 600),
    )
    carry = Carry(head=span.head, tree=tree, files=len(changed), clashes=clashes)
    slot.record(on.Carried(carry=carry), *[on.Steered(mail=(told,))] * bool(changed or notes))


def _notes_on_unmarked(custody: Custody, combined: Combined, sides: dict[str, str]) -> dict[str, TreeEntry]:
    """The gate refuses each of them, as it does a marker."""
    objects, notes = custody.checkout.objects, {}
    texts = objects.read([f"{combined.tree}:{path}" for path in combined.conflicts], FILE_BYTES)
    for path in combined.conflicts:
        if not re.search(CONFLICT, texts.get(f"{combined.tree}:{path}", b"")):
            names = {side: f"{commit:.12}:{path}" for side, commit in sides.items()}
            there = {side for side, name in names.items() if objects.git.ask("cat-file", "-e", name) is not None}
            where = {
                side: f"git show {shlex.quote(name)}" if side in there else "deleted" for side, name in names.items()
            }
            text = custody.notice("conflict_note", path=readable(path), **{k: readable(v) for k, v in where.items()})
            notes[path.replace("/", "-") + CONFLICT_NOTE] = TreeEntry(FILE, objects.store_bytes(f"{text}\n".encode()))
    return notes


def _subjects_since(custody: Custody, old: str, new: str) -> list[str]:
    return [commit.message.partition("\n")[0] for commit in custody.checkout.history.commits(old, new)][::-1]


def _has_other_dependencies(slot: Loop, start: str) -> bool:
    """An install over the old one would leave a package that the project has dropped."""
    checkout = checkout_of(slot)
    changed = checkout.objects.diff(checkout.history.head(), start) if slot.settings.setup else {}
    return any(map(names_dependencies, changed))


def _put_worktree_at(slot: Loop, start: str, show: Callable[[str], None], stop: Callable[[], bool]) -> None:
    is_reused = not (worktrees.is_gone(slot) or slots.holds_strays(slot) or _has_other_dependencies(slot, start))
    slot.private.mkdir(parents=True, exist_ok=True)
    (half_made := slot.private / worktrees.HALF_MADE).touch()
    if is_reused:
        laying.start_over_at(checkout_of(slot), start)
    else:
        slots.remove_worktree(slot)
        shutil.rmtree(slot.private / "ratchet", ignore_errors=True)
        branches.add_detached_worktree(slot.place.common_dir, path := worktrees.path_of(slot), start)
        slot.record(on.Placed(git_dir=Place.around(path).relative_git_dir))
    worktrees.replenish(slot)
    if not is_reused and (fault := set_up(slot, "baseline", show, stop)):
        raise CheckoutTrouble(f"In the worktree of worker {slot.slot}, {fault} Correct that, or give another --setup.")
    half_made.unlink()
