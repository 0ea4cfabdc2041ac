"""Works out the bounds of a loop's sandbox."""

import os
from collections.abc import Iterator
from pathlib import Path

from perpetuum.execution.sandbox import places
from perpetuum.execution.sandbox.bounds import Bounds, existing
from perpetuum.execution.sandbox.placeholders import entries_of
from perpetuum.ratchet.git import Git
from perpetuum.store.loop import OWNER_FOLDER, Loop


def bounds_of(loop: Loop, copy: Path | None = None, *, takes_proof: bool = False) -> Bounds:
    """In a clean `copy`, that is writable and the checkout is not."""
    settings, place = loop.settings, loop.place
    checkout = copy or place.root
    # The agent could have put a link in the place of either.
    caches = existing(each for each in places.package_caches() if not each.is_relative_to(place.root))
    allowed = tuple(path for path in existing(map(Path, settings.allow_write)) if str(path) in settings.allow_write)
    programs = (each for each in existing(map(Path, os.get_exec_path())) if any(map(each.is_relative_to, caches)))
    unless_allowed = existing((*programs, *_run_outside(place.root)))
    secrets = (path for path in existing(places.credentials()) if path not in allowed)
    unreadable = existing((*secrets, hidden_logs(), *([Path(settings.hidden)] if settings.hidden else [])))
    return Bounds(
        checkout,
        writable=(*caches, *allowed),
        read_only=(
            *existing((place.common_dir, place.root / ".git", checkout / ".git", *_owner_files(loop, takes_proof))),
            *(path for path in unless_allowed if path not in allowed),
        ),
        unreadable=existing((*unreadable, *_copied(unreadable, place.root, copy))) if copy else unreadable,
        domains=settings.allow_domain,
        variables=places.cache_variables(checkout),
    )


def hidden_logs() -> Path:
    from platformdirs import user_state_path

    return user_state_path("perpetuum") / "hidden"


def _copied(secrets: tuple[Path, ...], root: Path, copy: Path) -> Iterator[Path]:
    """A clean copy gets what a link of the checkout leads to."""
    for link in (Path(entry) for entry in entries_of(root) if entry.is_symlink()):
        target, copied = Path(os.path.realpath(link)), copy / link.relative_to(root)
        for secret in secrets:
            if target.is_relative_to(secret):
                yield copied
            elif secret.is_relative_to(target):
                yield copied / secret.relative_to(target)


def _owner_files(loop: Loop, takes_proof: bool) -> list[Path]:
    """No sandbox can open one file inside a folder that it has closed."""
    top = loop.place.root / OWNER_FOLDER
    if not takes_proof:
        return [top]
    open_to_agent = (loop.owner_folder, loop.owner_folder / "proof.md")
    return [path for path in (*top.glob("*"), *loop.owner_folder.glob("*")) if path not in open_to_agent]


def _run_outside(root: Path) -> Iterator[Path]:
    """What git or a host would obey later, and no commit shows. Tracked files of this kind are protected instead."""
    git = Git(root)
    if (hooks := git.hooks_folder().resolve()) != root:
        yield hooks
    yield root / ".claude/settings.local.json"
    if (root / ".gitmodules").exists():
        listed = git.ask("config", "--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$") or ""
        yield from (root / entry.partition("\n")[2] / ".git" for entry in listed.split("\0") if entry)
