"""uv, Poetry, PDM and pip: a set-up that installs the tools, and how a check then reaches them."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from perpetuum.onboarding.stacks.base import Suggestions

_REQUIREMENTS = ("requirements*.txt", "*-requirements.txt", "requirements/*.txt", "test*/requirements.txt")


class Environment(NamedTuple):
    prefix: str = ""
    programs: Mapping[str, str] = {}
    """What to type in place of a tool's name."""
    lacks: Collection[str] = ()


def environment_for(found: Suggestions, tools: list[str]) -> Environment:
    """Adds the set-up to `found`."""
    lock = found.nearest("uv.lock", "poetry.lock", "pdm.lock")
    if lock and lock.parent != found.folder and found.has("pyproject.toml", "setup.py") and not _is_member(found, lock):
        lock = None
    if lock is None:
        return _poetry(found, None, tools) if found.table("pyproject.toml", "tool", "poetry") else _pip(found, tools)
    if lock.name == "pdm.lock":
        found.install_from(lock, "pdm sync")
        return Environment("pdm run ")
    return _uv(found, lock, tools) if lock.name == "uv.lock" else _poetry(found, lock, tools)


def _is_member(found: Suggestions, lock: Path) -> bool:
    return f'"{found.folder.relative_to(lock.parent).as_posix()}"' in found.text(lock)


def _uv(found: Suggestions, lock: Path, tools: list[str]) -> Environment:
    top = lock.with_name("pyproject.toml")
    flags = ["--all-packages"] if found.table(top, "tool", "uv", "workspace") else []
    file = found.nearest("pyproject.toml") or top
    groups, extras = found.table(file, "dependency-groups"), found.table(file, "project", "optional-dependencies")
    usual = found.table(file, "tool", "uv").get("default-groups", ["dev"])
    always: list[Any] = [_with_included(groups, name) for name in (groups if usual == "all" else usual)]
    always += [
        found.table(file, "project").get("dependencies"),
        found.table(file, "tool", "uv").get("dev-dependencies"),
    ]
    choices = {f"--group {name}": _with_included(groups, name) for name in groups}
    flags += _flags(tools, always, choices | {f"--extra {name}": each for name, each in extras.items()})
    # Without --inexact it would remove whatever else the owner has installed.
    found.install_from(lock, " ".join(("uv sync --frozen --inexact", *flags)))
    lacks = _not_locked(found, lock, tools)
    programs = {"pytest": "--with pytest pytest"} if "pytest" in lacks else {}
    return Environment(" ".join(("uv run", *flags, "")), programs, lacks - {"pytest"})


def _poetry(found: Suggestions, lock: Path | None, tools: list[str]) -> Environment:
    if lock is None:  # Installing would write one.
        return Environment("poetry run ")
    file = lock.with_name("pyproject.toml")
    groups = {
        name: found.table(file, "tool", "poetry", "group", name)
        for name in found.table(file, "tool", "poetry", "group")
    }
    listed = found.table(file, "dependency-groups")
    contents = {name: [groups.get(name, {}).get("dependencies"), listed.get(name)] for name in (*groups, *listed)}
    optional = [name for name in groups if groups[name].get("optional")]
    extras = found.table(file, "project", "optional-dependencies") | found.table(file, "tool", "poetry", "extras")
    choices = {f"--with {name}": contents.pop(name) for name in optional}
    flags = _flags(tools, contents, choices | {f"--extras {name}": each for name, each in extras.items()})
    found.install_from(lock, " ".join(("poetry install --no-interaction", *flags)))
    found.is_installed &= lock.with_name(".venv").exists()
    return Environment("poetry run ", lacks=_not_locked(found, lock, tools) - {"pytest"})


def _pip(found: Suggestions, tools: list[str]) -> Environment:
    venv = next((name for name in (".venv", "venv", "env", ".env") if found.has(f"{name}/pyvenv.cfg")), "")
    project, groups = found.table("pyproject.toml", "project"), found.table("pyproject.toml", "dependency-groups")
    files = {found.shown(path): path for each in _REQUIREMENTS for path in sorted(found.folder.glob(each))}
    main = [name for name in files if re.fullmatch(r"requirements(?:/base|/common)?\.txt", name)]
    extras = found.table("pyproject.toml", "project", "optional-dependencies")
    if not (venv or files or extras or groups or project.get("dependencies") or (project and found.has("src"))):
        return Environment(programs={"pytest": "python3 -m pytest"})
    always = [project.get("dependencies"), *map(found.text, main)]
    choices: dict[str, Any] = {f"-r {shlex.quote(name)}": found.text(name) for name in files}
    choices |= {f"-e {shlex.quote(f'.[{name}]')}": each for name, each in extras.items()}
    # pip has --group only from 25.1 on, and a new environment may have an older one.
    choices |= {shlex.join(each): each for name in groups if (each := _with_included(groups, name))}
    wanted = [*(f"-r {name}" for name in main), *_flags(tools, always, choices)]
    if (project or found.has("setup.py")) and not any(each.startswith("-e") for each in wanted):
        wanted.insert(0, "-e .")
    undeclared = [tool for tool in tools if not _names(tool, [always, choices])]
    added = [tool for tool in undeclared if tool == "pytest" or (venv and found.has(f"{venv}/bin/{tool}"))]
    venv, lacks = venv or ".venv", set(undeclared) - set(added)
    found.is_installed &= all(found.has(f"{venv}/bin/{tool}") for tool in {"python", *tools} - lacks)
    if wanted or added:
        found.installs[_into_venv(found, venv, " ".join((*wanted, *added)))] = f"makes {venv}, which the checks use"
    return Environment(f"{venv}/bin/", {"pytest": "python -m pytest"}, lacks)


def _into_venv(found: Suggestions, venv: str, wanted: str) -> str:
    by_uv = re.search(r"(?m)^uv =", found.text(f"{venv}/pyvenv.cfg"))  # Such an environment has no pip.
    make = f"uv venv {venv}" if by_uv else f"python3 -m venv {venv}"
    if not (by_uv or found.is_ignored(f"{venv}/")):
        make = f"({make} && echo '*' > {venv}/.gitignore)"
    install = f"uv pip install --python {venv}" if by_uv else f"{venv}/bin/pip install"
    return f"(test -d {venv} || {make}) && {install} {wanted}"


def _flags(tools: list[str], always: Any, choices: Mapping[str, Any]) -> list[str]:
    """Those of `choices` that bring the tools which `always` lacks. One that is named for the tests goes first."""
    chosen: dict[str, Any] = {}
    for tool in tools:
        if not _names(tool, [always, chosen]):
            able = sorted(
                (flag for flag in choices if _names(tool, choices[flag])), key=lambda flag: "test" not in flag
            )
            chosen |= {flag: choices[flag] for flag in able[:1]}
    return list(chosen)


def _names(tool: str, requirements: Any) -> bool:
    """In any nesting of lists, tables and text. A plugin of pytest brings pytest."""
    if isinstance(requirements, dict):
        return tool in requirements or _names(tool, list(requirements.values()))
    if isinstance(requirements, list):
        return any(_names(tool, each) for each in requirements)
    end = r"\b" if tool == "pytest" else r"(?![\w-])"
    return isinstance(requirements, str) and bool(re.search(rf"(?im)^\s*{tool}{end}", requirements))


def _with_included(groups: Mapping[str, Any], name: str, seen: Iterable[str] = ()) -> list[str]:
    entries = groups.get(name) if name not in seen else None
    requirements = []
    for entry in entries if isinstance(entries, list) else ():
        included = str(entry.get("include-group")) if isinstance(entry, dict) else None
        requirements += _with_included(groups, included, (*seen, name)) if included else [str(entry)]
    return requirements


def _not_locked(found: Suggestions, lock: Path, tools: list[str]) -> set[str]:
    locked = re.findall(r'(?m)^name = "(.+)"', found.text(lock))
    return set(tools).difference(locked) if locked else set()
