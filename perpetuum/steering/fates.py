"""Which kept iterations are still on the loop's branch, and as which commits.

While only the loop moves its branch, this runs no process. After that the answer is kept in a file, and the journal is
read again only when commits have left the branch or have been reverted.
"""

from collections.abc import Iterator
from contextlib import suppress

from pydantic import Field

from perpetuum.core import events as on
from perpetuum.core.position import Position
from perpetuum.core.record import Record
from perpetuum.core.state import State
from perpetuum.core.work import Iteration, Unit
from perpetuum.ratchet.git import Git
from perpetuum.ratchet.history import History
from perpetuum.ratchet.item_branches import is_ancestor
from perpetuum.ratchet.objects import Objects
from perpetuum.ratchet.successors import a_path_of_each, log, reverted, successors, unsaid_reverts
from perpetuum.store.loop import Loop
from perpetuum.system.files import readable, write_atomically

FILE = "fates.json"
GONE = ""


class Piece(Record):
    """One commit of the loop's: a kept iteration, or an item that has landed."""

    commit: str
    iterations: tuple[int, ...]
    summary: str
    said: tuple[str, ...] = ()
    """Its summaries and decisions."""
    units: tuple[Unit, ...] = ()
    """The items that rest on it, as they were while open."""
    landed: bool = True
    """False: it is on its item's branch."""


class Fates(Record):
    now: dict[int, str] = Field(default_factory=dict)
    """For each iteration that has a commit other than the journal's: that, or GONE."""
    newly_gone: tuple[Piece, ...] = ()
    back: tuple[Piece, ...] = ()
    """The journal does not know of these two yet."""
    moved_items: dict[str, str] = Field(default_factory=dict)
    """The new id of an item's last commit."""
    gone_paths: tuple[str, ...] = ()
    """A commit of the owner's that touches one may bring back what is gone."""
    left_at: str = ""
    later: int = 0
    """The commit that has the files which the loop left, and how many have followed it."""
    is_rewritten: bool = False
    """No commit on the branch has those files."""

    @property
    def gone(self) -> list[int]:
        return sorted(number for number, commit in self.now.items() if commit == GONE)


UNTOUCHED = Fates.model_construct()


class _Known(Record):
    tip: str
    head: str = ""
    last_commit: str
    undoings: int = 0
    branch_moves: int | None = None
    """If the loop stood at `tip`."""
    fates: Fates = UNTOUCHED


class Ledger:
    """What the journal says of the loop's commits."""

    def __init__(self, loop: Loop) -> None:
        self.pieces: list[Piece] = []
        self.undone: set[int] = set()
        self.as_opened: dict[str, Unit] = {}
        self._unlanded: dict[str, list[Piece]] = {}
        self._ticks_are_its = False
        kinds = (on.Concluded, on.Landed, on.Planned, on.Assigned, on.Undone, on.Restored)
        for entry in loop.journal.only(*kinds):
            self._take(entry)
        self.pieces += (piece for pieces in self._unlanded.values() for piece in pieces)

    def _take(self, entry: on.Entry) -> None:
        match event := entry.event:
            case on.Planned():
                self._take_plan(event)
            case on.Concluded(iteration=iteration):
                self._ticks_are_its = bool(iteration.commit) and iteration.assignment.unit is None
                if iteration.commit and iteration.counts:
                    self._take_kept(iteration, in_slot=bool(entry.slot))
            case on.Assigned() if event.follows in self._unlanded:
                self._unlanded[event.item] = self._unlanded.pop(event.follows)
            case on.Landed():
                self.pieces += filter(None, (self._landed(each.item, each.commit) for each in event.arrivals))
            case on.Undone():
                self.undone.update(event.iterations)
            case on.Restored():
                self.undone.difference_update(event.iterations)

    def _take_plan(self, planned: on.Planned) -> None:
        """A worker with no item of its own ticks off what it has done."""
        ticked = [self.as_opened[u.id] for u in planned.units if u.status == "done" and u.id in self.as_opened]
        if self._ticks_are_its and ticked:
            self.pieces[-1] = self.pieces[-1].model_copy(update={"units": (*self.pieces[-1].units, *ticked)})
        self.as_opened |= {unit.id: unit for unit in planned.units if unit.open}

    def _take_kept(self, iteration: Iteration, *, in_slot: bool) -> None:
        item = iteration.assignment.unit or ""
        piece = Piece(
            commit=iteration.commit or "",
            iterations=(iteration.number,),
            summary=iteration.summary,
            said=tuple(filter(None, (iteration.summary, iteration.decisions))),
            units=(self.as_opened[item],) if item in self.as_opened else (),
            landed=not in_slot,
        )
        (self._unlanded.setdefault(item, []) if in_slot else self.pieces).append(piece)

    def _landed(self, item: str, commit: str) -> Piece | None:
        kept = self._unlanded.pop(item, [])
        self.pieces += (each for each in kept if each.iterations[0] in self.undone)
        if not (parts := [each for each in kept if each.iterations[0] not in self.undone]):
            return None
        numbers, said = tuple(each.iterations[0] for each in parts), tuple(text for p in parts for text in p.said)
        said += tuple(unit.title for unit in parts[-1].units)
        return Piece(commit=commit, iterations=numbers, summary=parts[0].summary, said=said, units=parts[-1].units)


def fates_of(loop: Loop, state: State, *, is_held: bool) -> Fates:
    """While the loop holds its checkout, what the branch does is the gate's affair."""
    if not (state.kept and (position := state.worker.position) and position.head):
        return UNTOUCHED
    history = History(Git(common := loop.place.common_dir), common)
    tip = position.head if is_held or not position.branch else history.resolve(position.branch)
    at_position, is_untouched = tip == position.head, not (state.branch_moves or state.undoings)
    if at_position and is_untouched:
        return UNTOUCHED
    known = _load(loop) or (_Known(tip=position.head, last_commit=state.last_commit) if is_untouched else None)
    known = known if known and known.undoings == state.undoings else None
    if known and at_position and known.branch_moves == state.branch_moves:
        return known.fates
    has_moved = bool(tip) and not at_position
    tip = tip or _in_place_of_deleted(loop, history, position.head, known)
    moves = state.branch_moves if at_position else None
    now = _Known(
        tip=tip, head=position.head, last_commit=state.last_commit, undoings=state.undoings, branch_moves=moves
    )
    is_same = known is not None and _has_only_grown(history.git, known, now)
    fates = known.fates if known and is_same else _work_out(loop, history.git, tip)
    if not (known and is_same and (known.tip, known.head) == (tip, position.head)):
        fates = _since(fates, history.git, position, tip if has_moved else None)
    now = now.model_copy(update={"fates": fates})
    with suppress(OSError):
        if now != known:
            write_atomically(loop.folder / FILE, now.model_dump_json(exclude_defaults=True))
    return now.fates


def _since(fates: Fates, git: Git, position: Position, tip: str | None) -> Fates:
    """A reworded or squashed commit still has the files that passed. An amended or rebased one does not."""
    left_at, later = "", 0
    if tip and (head := position.head):
        trees = {position.tree, *(each.tree for each in log(git, [head], walk=False))}
        commits = [*log(git, [head] if is_ancestor(git, head, tip) else [], walk=False), *log(git, [tip], [head])]
        left_at = next((each.id for each in reversed(commits) if each.tree in trees), "")
        later = int(git.line("rev-list", "--count", f"{left_at}..{tip}")) if left_at else 0
    return fates.model_copy(update={"left_at": left_at, "later": later, "is_rewritten": bool(tip) and not left_at})


def _load(loop: Loop) -> _Known | None:
    with suppress(OSError, ValueError):
        return _Known.model_validate_json((loop.folder / FILE).read_bytes())
    return None


def _in_place_of_deleted(loop: Loop, history: History, head: str, known: _Known | None) -> str:
    """The tip of a branch that has the loop's last commit, in whatever form."""
    git, names = history.git, (loop.contract.started_from or "main", "main", "master")
    likely = [*(history.resolve(f"refs/heads/{name}") for name in names), history.head()]
    tips = list(dict.fromkeys(filter(None, likely)))
    if known and known.tip in tips and not known.fates.gone:
        return known.tip
    listing = ("for-each-ref", "--format=%(objectname)", f"--contains={head}", "refs/heads", "refs/remotes")
    holders = (git.ask(*listing) or "").split()
    objects = Objects(git, loop.folder / "fates")
    having = (tip for tip in tips if tip in holders or successors(objects, [head], tip))
    return next(having, None) or (*holders, *tips, head)[0]


def _has_only_grown(git: Git, known: _Known, now: _Known) -> bool:
    if (known.tip, known.last_commit) == (now.tip, now.last_commit):
        return True
    had = [known.tip, *[now.last_commit] * (now.last_commit != known.last_commit)]
    if git.ask("rev-list", "--max-count=1", *had, f"^{now.tip}", "--") != "":
        return False
    gone, added = set(map(str, known.fates.gone)), log(git, [now.tip], [known.tip])
    if any(each.reverts or any(number in gone for _, number in each.marks) for each in added):
        return False
    if known.fates.gone_paths and not all(each.marks for each in added):
        touched = git.fields("diff-tree", "-r", "-z", "--no-renames", "--name-only", known.tip, now.tip)
        if not set(known.fates.gone_paths).isdisjoint(map(readable, touched)):
            return False
    return not unsaid_reverts(git, added)


def _work_out(loop: Loop, git: Git, tip: str) -> Fates:
    ledger = Ledger(loop)
    landed = [piece for piece in ledger.pieces if piece.landed]
    found = successors(Objects(git, loop.folder / "fates"), [piece.commit for piece in landed], tip)
    found |= _by_trailers_alone(loop, git, [piece for piece in landed if piece.commit not in found], tip)
    now = {n: GONE for piece in ledger.pieces if not piece.landed for n in ledger.undone.intersection(piece.iterations)}
    moved_items, newly_gone, back = dict[str, str](), list[Piece](), list[Piece]()
    for piece in landed:
        commit, is_known_gone = found.get(piece.commit, GONE), not ledger.undone.isdisjoint(piece.iterations)
        now |= dict.fromkeys(piece.iterations if commit != piece.commit else (), commit)
        for unit in piece.units if commit else ():
            moved_items.pop(unit.id, None)
            moved_items |= {unit.id: commit} if commit != piece.commit else {}
        if is_known_gone == bool(commit):
            (back if commit else newly_gone).append(piece)
    paths = tuple(map(readable, a_path_of_each(git, [piece.commit for piece in landed if piece.commit not in found])))
    return Fates(now=now, newly_gone=tuple(newly_gone), back=tuple(back), moved_items=moved_items, gone_paths=paths)


def _by_trailers_alone(loop: Loop, git: Git, pieces: list[Piece], tip: str) -> Iterator[tuple[str, str]]:
    """For commits that `git gc` has cleared away since they were rebased."""
    still_there = {each.id for each in log(git, [piece.commit for piece in pieces], walk=False)}
    wanted = {
        (loop.name, str(piece.iterations[-1])): piece.commit for piece in pieces if piece.commit not in still_there
    }
    if wanted:
        commits = log(git, [tip])
        undone = reverted(git, commits)
        standing = (each for each in commits if not each.id.startswith(undone))
        yield from ((wanted[mark], each.id) for each in standing for mark in each.marks if mark in wanted)
