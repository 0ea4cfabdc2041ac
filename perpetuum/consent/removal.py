"""Tells tidying from destruction by where it happens. Inside the checkout, the ratchet can bring files back."""

import os
import re
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from perpetuum.consent.wrappers import ShellCommand, found_by

HARMLESS_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr")


def checkout_around(folder: Path) -> Path:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def destroys(command: ShellCommand, checkout: Path) -> bool:
    return any(_is_precious(target, command.cwd, checkout) for target in _targets(command))


def _targets(command: ShellCommand) -> list[str]:
    match command.program:
        case "rm" if any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--r[a-z]*", word) for word in command.words[1:]):
            return command.operands
        case "rimraf":
            return command.operands
        case "find" if "-delete" in command.words:
            return found_by(command)
        case "dd":
            return [word[3:] for word in command.operands if word[:3] == "of=" and word[3:] not in HARMLESS_DEVICES]
    return []


def _is_precious(target: str, cwd: Path, checkout: Path) -> bool:
    if not target:
        return False
    path = cwd / target
    # An unknown part may be empty or anything, so judge the folder that is known to hold it.
    if unknown := [index for index, part in enumerate(path.parts) if re.search(r"[$`]|^~", part)]:
        path = Path(*path.parts[: unknown[0]], "*")
    # rm removes a link itself, unless a slash follows it.
    whole = target.endswith(("/", "/.")) or path.name == ".."
    path = Path(os.path.realpath(path)) if whole else Path(os.path.realpath(path.parent), path.name)
    if path.name == "*":
        path = path.parent
    git = (checkout / ".git").parts
    if ".git" in path.parts or all(map(_may_name, path.parts, git)):
        return True
    return not any(folder in path.parents for folder in _may_be_tidied(path, checkout))


def _may_be_tidied(path: Path, checkout: Path) -> list[Path]:
    """The folders that excuse removing `path`. One that only lies around the home excuses nothing of the home's."""
    temporary = [Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for home in (Path.home().resolve(), Path.home()):
        if all(map(_may_name, path.parts, home.parts)):
            inside = [folder for folder in temporary if home in folder.parents]
            return [checkout, *inside] if checkout.is_relative_to(home) else inside
    return [checkout, *temporary]


def _may_name(pattern: str, name: str) -> bool:
    """As in the shell, a wildcard does not match a leading dot."""
    return pattern == name or (fnmatchcase(name, pattern) and pattern.startswith(".") == name.startswith("."))
