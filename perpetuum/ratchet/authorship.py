"""Which of the commits that have come onto the branch are the agent's own, by the reflog and the commits themselves."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.ratchet.checkout import Checkout
from perpetuum.system import side_files
from perpetuum.system.files import read_tail, readable

AGENT_NAME = "perpetuum agent"
"""A runner's agent commits under this name, with the owner's address. It shows in each commit and in the reflog."""
MOST_MOVES = 2000
REMEMBERED = 500
_COMMIT = "%H%x00%P%x00%cn%x00%ct%x00%ae %at %s"
_MAKES = pattern(r"(commit|commit \((amend|initial)\)|revert|am|.* \((fixup|squash)\))$")
_BRINGS = pattern(r"pull|merge|rebase|cherry-pick|commit \((merge|cherry-pick)\)")
_COPIES = pattern(r"cherry-pick|.*\((pick|reword|edit|continue|cherry-pick)\)")
_RESOLVES = pattern(r".*\((merge|cherry-pick|continue)\)")
_REWRITES = pattern(r"reset|checkout|.*\((amend|start)\)|$")


class Logged(NamedTuple):
    id: str
    parents: list[str]
    committer: str
    time: int
    identity: str
    """Its author, date and subject, which its copies share."""


class _Move(NamedTuple):
    """One entry of a reflog."""

    to: Logged
    action: str
    by_agent: bool
    time: int
    key: str


class Arrivals(NamedTuple):
    """How a tip differs from the position's head. Newest first."""

    agents: list[Logged]
    others: list[Logged]
    dropped: list[Logged]
    """No longer on the branch, and not copied by anyone else."""
    agent_rewrote: bool
    agent_resolved: bool
    """It settled a conflict by hand, so a commit of someone else's may hold its work."""
    only_others_moved: bool
    homemade: list[Logged]
    """Those of `others` that no remote has sent, so that the agent may have had a hand in them."""


def note_reflog(checkout: Checkout) -> None:
    """Whatever HEAD's reflog gains from here on is news."""
    log = checkout.history.git_dir / "logs/HEAD"
    if log.exists():  # Spares each iteration a process.
        fields = read_tail(log, 16384).rstrip("\n").rpartition("\n")[2].partition("\t")[0].split()
        latest = f"{fields[1]} {fields[-2]}" if len(fields) > 3 else ""
    else:
        latest = next((move.key for move in _moves(checkout, "-1", "HEAD", marked=False)), "")
    side_files.save(checkout.folder / "reflog.json", latest=latest, time=int(time.time()))


def remember(checkout: Checkout, commits: Iterable[Logged]) -> None:
    """So that a copy of these is known as the agent's in a later turn."""
    file = checkout.folder / "agents-commits.json"
    known = dict.fromkeys([*side_files.load(file).get("identities", ()), *(commit.identity for commit in commits)])
    side_files.save(file, identities=list(known)[-REMEMBERED:])


def logged(checkout: Checkout, tips: Iterable[str | None], since: str | None) -> list[Logged]:
    revisions = "".join(f"{each}\n" for each in (*filter(None, tips), *([f"^{since}"] if since else [])))
    output = checkout.git.run("rev-list", "--topo-order", f"--format={_COMMIT}", "--stdin", stdin=revisions.encode())
    return [_logged(line.split("\0")) for line in output.decode(errors="replace").split("\n") if "\0" in line]


def sort_arrivals(checkout: Checkout, head: str | None, tip: str | None, *, marked: bool) -> Arrivals:
    """Unless the agent is `marked`, every plain commit may be its own."""
    new, gone = logged(checkout, [tip], head), logged(checkout, [head], tip)
    noted = side_files.load(checkout.folder / "reflog.json")
    moves, since = _moves_since(checkout, noted.get("latest"), head, marked), noted.get("time", 0)
    made = _first_made(checkout, moves, since, marked, {commit.id for commit in gone})
    copies = {move.to.id for move in moves if _COPIES.match(move.action)}
    sources = [move.to.id for move in moves if _BRINGS.match(move.action) or not move.by_agent]
    if moves and not gone:  # As after a fetch and a reset.
        sources += checkout.git.line("rev-parse", "--remotes").split()
    brought = {commit.id for commit in logged(checkout, sources, head)} if sources else set()

    def is_agents(commit: Logged) -> bool:
        bears_mark = commit.committer == AGENT_NAME and commit.time >= since and commit.id not in copies
        unexplained = commit.id not in brought and (bool(moves) or not marked)
        return commit.identity in made or bears_mark or unexplained

    # A merge is the agent's only if it brings nothing but the agent's commits.
    plain = [commit for commit in new if len(commit.parents) < 2 and not is_agents(commit)]
    others = [
        commit
        for commit in new
        if commit in plain or (len(commit.parents) > 1 and (plain or (marked and commit.committer != AGENT_NAME)))
    ]
    agents, copied = [commit for commit in new if commit not in others], {commit.identity for commit in others}
    old = {commit.identity for commit in gone}
    remember(checkout, (commit for commit in agents if commit.identity not in old))
    actions = [move.action for move in moves if move.by_agent]
    local = set(checkout.git.line("rev-list", tip, "--not", "--remotes", *filter(None, [head])).split() if tip else ())
    local |= {move.to.id for move in moves if _MAKES.match(move.action)}
    return Arrivals(
        agents,
        others,
        dropped=[commit for commit in gone if commit.identity not in copied and len(commit.parents) < 2],
        agent_rewrote=any(map(_REWRITES.match, actions)),
        agent_resolved=any(map(_RESOLVES.match, actions)),
        only_others_moved=marked and not actions and not agents,
        homemade=[commit for commit in plain if commit.id in local],
    )


def _first_made(checkout: Checkout, moves: list[_Move], since: int, marked: bool, ours: set[str]) -> set[str]:
    """The identities of the agent's commits: here, in other worktrees, in earlier turns and in set-aside attempts."""
    elsewhere = [move for move in _moves(checkout, "--branches", marked=marked) if move.time > since > 0]
    making = (move for move in (*moves, *elsewhere) if move.by_agent and _MAKES.match(move.action))
    refs = (f"refs/perpetuum/{checkout.loop}/attempts", f"refs/heads/perpetuum-{checkout.loop}-attempt-*")
    attempts = checkout.git.line("for-each-ref", "--format=%(authoremail:trim) %(authordate:unix) %(subject)", *refs)
    earlier = side_files.load(checkout.folder / "agents-commits.json").get("identities", ())
    return {*earlier, *attempts.split("\n"), *(move.to.identity for move in making if move.to.id not in ours)}


def _moves_since(checkout: Checkout, latest: str | None, head: str | None, marked: bool) -> list[_Move]:
    moves = _moves(checkout, "HEAD", marked=marked)
    # A reflog may hold the same commit twice in one second. The older entry is the one that misses no news.
    at = [number for number, move in enumerate(moves) if move.key == latest][-1:]
    at = at or [number for number, move in enumerate(moves) if move.to.id == head][:1]
    return [move for move in moves[: at[0] if at else None] if move.action != "perpetuum"]


def _moves(checkout: Checkout, *refs: str, marked: bool) -> list[_Move]:
    options = (f"-{MOST_MOVES}", "--date=unix", f"--format={_COMMIT}%x00%gn%x00%gd%x00%gs")
    output = readable(checkout.git.ask("log", "--walk-reflogs", *options, *refs, "--") or "")
    moves = []
    for *commit, name, selector, subject in (line.split("\0") for line in output.split("\n") if "\0" in line):
        at, by_agent = int(selector.rpartition("{")[2][:-1]), name == AGENT_NAME or not marked
        moves.append(_Move(_logged(commit), subject.partition(":")[0], by_agent, at, f"{commit[0]} {at}"))
    return moves


def _logged(fields: list[str]) -> Logged:
    commit, parents, committer, at, identity = fields
    return Logged(commit, parents.split(), committer, int(at or 0), identity)
