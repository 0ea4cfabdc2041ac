"""The branch that a loop's work is meant for."""

import re
from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.ratchet.git import Git

USUAL = ("main", "master")


def owners_branch(root: Path, contract: Contract) -> str:
    """To store at the start. A loop from before the four rules stays in its format, which has no room for it."""
    settings = contract.settings
    if not (contract.four_rules and (settings.worktree or settings.branch)):
        return ""
    current = _checked_out(Git(root))
    return "" if current == settings.branch else current


def starting_branch(root: Path, contract: Contract) -> str | None:
    """Its short name. None for a loop that worked on the owner's own branch, and where there is no telling.

    `root` is the owner's checkout. If the contract names no branch that still exists, git's logs decide.
    """
    settings, git = contract.settings, Git(root)
    if not (settings.worktree or settings.branch):
        return None
    own = settings.branch or f"perpetuum/{contract.name}"
    if contract.started_from in _branches(git):
        return contract.started_from
    made_at = (git.ask("rev-list", "--walk-reflogs", f"refs/heads/{own}", "--") or "").split()[-1:]
    holders = [
        name
        for name in _branches(git, *(f"--contains={commit}" for commit in made_at))
        if name != own and not name.startswith(("perpetuum/", f"{own}."))
    ]
    moves = git.ask("log", "--walk-reflogs", "--format=%gs", "HEAD", "--") or ""
    left = re.findall(rf"^checkout: moving from (\S+) to {re.escape(own)}$", moves, re.MULTILINE)
    default = (git.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD") or "").split("/", 3)[-1]
    guesses = (*left[-1:], default, *USUAL, _checked_out(git), *(holders if len(holders) == 1 else ()))
    return next((name for name in guesses if name in holders), None)


def _checked_out(git: Git) -> str:
    return (git.ask("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/")


def _branches(git: Git, *filters: str) -> list[str]:
    return git.line("for-each-ref", "--format=%(refname:lstrip=2)", *filters, "refs/heads").splitlines()
