"""The package of a monorepo that a loop works in, and what that means for the settings files."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

from perpetuum.cli.context import Context
from perpetuum.cli.settings_file import read_settings_file
from perpetuum.core.contract import SETTINGS_FILE
from perpetuum.core.errors import Refused
from perpetuum.ratchet.git import Git
from perpetuum.store.place import Place

PATTERNS = ("protect", "scope", "copy")
PATHS = ("task_file", "hidden")
MANIFESTS = (SETTINGS_FILE, "pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml", "pom.xml", "Makefile")

Values = dict[str, object]


def settings_files(context: Context, given: Mapping[str, object]) -> dict[str, Values]:
    """By source, the weakest first. Their paths and patterns start at the checkout's top folder."""
    root, here = context.place.root, context.cwd.resolve()
    layers = {SETTINGS_FILE: read_settings_file(root)}
    if stated := layers[SETTINGS_FILE].get("dir"):
        layers[SETTINGS_FILE]["dir"] = _package(root, str(stated), root)
    if "dir" in given:
        package = typed_package(context, given["dir"])
    elif here != root and (here / SETTINGS_FILE).exists():
        package = _package(root, ".", here)
    else:
        package = cast(str | None, layers[SETTINGS_FILE].get("dir"))
    if package and (root / package / SETTINGS_FILE).exists():
        layers[f"{package}/{SETTINGS_FILE}"] = _of_package(root, package, layers[SETTINGS_FILE])
    return layers


def stated_in_files(context: Context, given: Mapping[str, object]) -> Values:
    return {key: value for values in settings_files(context, given).values() for key, value in values.items()}


def typed_package(context: Context, typed: object) -> str | None:
    return _package(context.place.root, str(typed), context.cwd, context.place.root) if typed else None


def with_typed_patterns(context: Context, values: Mapping[str, object], package: str | None) -> Values:
    """Someone who works in a package types `src/api` and means the package's."""
    root = context.place.root

    def meant(pattern: str) -> str:
        stem = re.split(r"[*?\[]", pattern.strip().lstrip("!").removeprefix("./").lstrip("/"))[0].partition("/")[0]
        if not (package and stem and _is_anchored(pattern) and (root / package / stem).exists()):
            return pattern
        typed_there = context.cwd.resolve().is_relative_to(root / package)
        return _under(package, pattern, root) if typed_there or not (root / stem).exists() else pattern

    return _with_patterns(values, meant)


def likeliest_package(context: Context) -> str | None:
    """For a command that was typed in a sub-folder."""
    root = context.place.root
    inside = context.cwd.resolve().relative_to(root)
    folders = [folder for folder in (inside, *inside.parents) if folder.parts]
    packages = (folder for folder in folders if any((root / folder / name).exists() for name in MANIFESTS))
    return next(packages, inside).as_posix() if folders else None


def _package(root: Path, typed: str, *starts: Path) -> str | None:
    candidates = [(start / Path(typed.strip()).expanduser()).resolve() for start in starts]
    folder = next((each for each in candidates if each.is_dir()), None)
    if folder is None:
        raise Refused(f"--dir takes a folder of this repository, and {candidates[0]} is none.")
    if folder == root:
        return None
    if not folder.is_relative_to(root) or ".git" in folder.relative_to(root).parts:
        raise Refused(f"--dir takes a folder of this repository, and {folder} is outside it.")
    package = folder.relative_to(root).as_posix()
    if Place.around(folder).root != root:
        raise Refused(f"{package} is in a git repository of its own. Type the command there, without --dir.")
    if Git(root).ask("check-ignore", "--quiet", "--", f"./{package}/") is not None:
        raise Refused(f"Git ignores {package}, so no work there could be committed. Give another --dir.")
    return package


def _of_package(root: Path, package: str, of_root: Values) -> Values:
    origin = f"{package}/{SETTINGS_FILE}"
    values = read_settings_file(root / package, origin)
    if values.get("dir") and str(values["dir"]).strip("/") not in (".", package):
        raise Refused(f"{origin}: dir: a package's file is for its own folder. Remove that line.")
    values = _with_patterns(values, lambda pattern: _under(package, pattern, root))
    values |= {key: str(package / Path(str(values[key])).expanduser()) for key in PATHS if values.get(key)}
    if "protect" in values:  # What the whole repository protects is not a package's to free.
        values["protect"] = (*_patterns(values, "protect"), *_patterns(of_root, "protect"))
    return values | {"dir": package}


def _with_patterns(values: Mapping[str, object], change: Callable[[str], str]) -> Values:
    return {**values, **{key: tuple(map(change, _patterns(values, key))) for key in PATTERNS if key in values}}


def _patterns(values: Mapping[str, object], key: str) -> tuple[str, ...]:
    return cast(tuple[str, ...], values.get(key, ()))


def _is_anchored(pattern: str) -> bool:
    return "/" in pattern.strip().rstrip("/") or pattern.strip() in (".", "./", "/")


def _under(package: str, pattern: str, root: Path) -> str:
    """As git reads a line of a .gitignore in that folder."""
    negation, rest = ("!", pattern.strip()[1:]) if pattern.strip().startswith("!") else ("", pattern.strip())
    if rest.startswith(f"{root}/"):
        return pattern
    folder = re.sub(r"[*?\[\\]", r"\\\g<0>", package)
    inside = re.sub(r"^\.?(?:/|$)", "", rest) if _is_anchored(rest) else f"**/{rest}"
    return f"{negation}/{folder}/{inside}"
