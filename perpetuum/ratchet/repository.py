"""Questions about a repository and its set-aside attempts, for callers that hold no position."""

from collections.abc import Collection, Iterable
from itertools import count
from pathlib import Path

from perpetuum.core.commit_message import own_message
from perpetuum.core.errors import Refused
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.conventions import convention_in
from perpetuum.ratchet.exclusions import note_reports, reports_in
from perpetuum.ratchet.git import Git, GitFailed
from perpetuum.ratchet.objects import news
from perpetuum.ratchet.pins import Pinned, read_attempt, read_attempts
from perpetuum.system.files import readable


class NoSuchAttempt(Refused):
    pass


def show_commit(root: Path, rev: str, limit: int) -> str:
    options = ("-r", "--root", "--no-commit-id", "--end-of-options")
    try:
        return Git(root).patch("diff-tree", *options, rev, limit=limit)
    except GitFailed:
        raise Refused(f"There is no commit {rev}. Type `git log` to see the history.") from None


def show_attempt(root: Path, loop: str, label: str, limit: int) -> str:
    git = Git(root)
    pinned = find_attempt(git, loop, label)
    return git.patch("diff-tree", "-r", pinned.start, pinned.tree, limit=limit)


def show_between(root: Path, old: str, new: str, limit: int) -> str:
    return Git(root).patch("diff-tree", "-r", "--end-of-options", old, new, limit=limit)


def find_attempt(git: Git, loop: str, label: str) -> Pinned:
    pinned = read_attempt(git, loop, label)
    if pinned is None or pinned.tree == pinned.start:
        raise NoSuchAttempt(f"Loop {loop} has no set-aside attempt {label}.")
    return pinned


def attempts_held(root: Path, loop: str, labels: Collection[str] = ()) -> set[str]:
    """The labels that `find_attempt` would find. Without `labels`, all of them."""
    return {label for label, pinned in read_attempts(Git(root), loop, labels).items() if pinned.tree != pinned.start}


def identity_problem(root: Path) -> str | None:
    git = Git(root)
    if git.ask("var", "GIT_AUTHOR_IDENT") and git.ask("var", "GIT_COMMITTER_IDENT"):
        return None
    return (
        "git does not know who you are, so it cannot commit. "
        'Type `git config --global user.name "Your Name"` and `git config --global user.email you@example.com`.'
    )


def git_version() -> str:
    """Such as 2.43.0."""
    return Git(Path(Path.cwd().anchor)).line("version").removeprefix("git version ")


def init_repository(path: Path) -> None:
    """A throw-away repository that needs nothing of the owner's: no identity, no key and no hooks."""
    path.mkdir(parents=True, exist_ok=True)
    git = Git(path)
    git.run("init", "--quiet", "--template=", "--initial-branch=main")
    git.run("config", "user.name", "perpetuum")
    git.run("config", "user.email", "perpetuum@localhost")
    git.run("config", "commit.gpgsign", "false")
    for setting in git.no_hooks():
        git.run("config", *setting.split("=", 1))


def commit_all(path: Path, message: str) -> None:
    git = Git(path)
    git.run("add", "--all")
    git.run("commit", "--quiet", "--message", message)


def require_ready(checkout: Checkout) -> None:
    if checkout.git.ask("rev-parse", "--is-inside-work-tree") != "true":
        raise Refused("This is a bare repository, or none. Start the loop in a checkout, or type `git init`.")
    if unfinished := checkout.history.unfinished_operation() or checkout.index.conflicts():
        raise Refused(f"{unfinished}, then start the loop again.")
    if problem := identity_problem(checkout.root):
        raise Refused(problem)


def branch_from(checkout: Checkout, label: str, *, signoff: bool = False) -> str:
    """Put an attempt on a new branch, on top of the commit that it started from. Returns the branch's name."""
    git, objects = checkout.git, checkout.objects
    pinned = find_attempt(git, checkout.loop, label)
    tree = objects.graft(pinned.head, news(objects.diff(pinned.start, pinned.tree)))
    trailers = [f"Signed-off-by: {git.line('var', 'GIT_COMMITTER_IDENT').rsplit(' ', 2)[0]}"] if signoff else []
    head, convention = f"Restore attempt {label} of loop {checkout.loop}", convention_in(checkout.root)
    message = own_message(head, "This work has not passed the gate.", convention, *trailers)
    commit = git.line("commit-tree", *(("-p", pinned.head) if pinned.head else ()), "-m", message, tree)
    stem = f"perpetuum-{checkout.loop}-attempt-{label}"
    names = (stem if number == 1 else f"{stem}.{number}" for number in count(1))
    name = next(name for name in names if not checkout.history.resolve(f"refs/heads/{name}"))
    git.run("update-ref", f"refs/heads/{name}", commit, "")
    return name


def drop_attempts(checkout: Checkout, labels: Iterable[str]) -> None:
    """What was pinned of the owner's stays."""
    pins = checkout.pins()
    pins.drop(labels)
    pins.write()


def make_way_for_report(root: Path, git_dir: Path, path: str) -> bool:
    """Keeps the file out of every attempt. False if git tracks it."""
    if path in Git(root).fields("--literal-pathspecs", "ls-files", "-z", "--", path):
        return False
    note_reports(git_dir, reports_in(git_dir) | {path})
    return True


def still_uncommitted(root: Path, base: str, tree: str) -> list[str]:
    """Of the paths in which two trees differ."""
    git = Git(root)
    status = git.fields("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
    changed = git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", base, tree, "--")
    return sorted(map(readable, {line[3:] for line in status}.intersection(changed)))
