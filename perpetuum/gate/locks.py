"""Refuses an attempt that leaves a lock file behind its manifest. Checks still pass, but no fresh clone installs."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

from perpetuum.core.text import one_line
from perpetuum.core.work import Refusal
from perpetuum.gate.base import Terms, Tools, Verdict
from perpetuum.ratchet.objects import Objects
from perpetuum.system.files import readable

LOCKS = {
    "package.json": ("pnpm-lock.yaml", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock"),
    "pyproject.toml": ("uv.lock", "poetry.lock", "pdm.lock"),
}
JS_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
MOST_BYTES = 64 * 1024**2

Requirements = set[tuple[str, str]]
"""Each name, with what is asked of it."""


def examine(verdict: Verdict, terms: Terms, tools: Tools) -> Verdict:
    """After the checks, which may bring it up to date themselves."""
    trees = verdict.trees
    if terms.origin and any(PurePosixPath(change.path).name in LOCKS for change in trees.changes):
        for manifest, lock in outdated_locks(tools.objects, trees.base, trees.tree):
            reason = one_line(readable(f"the dependencies in {manifest} have changed, but {lock} has not followed"))
            cure = "Have the package manager bring the lock file up to date, or undo that change."
            return verdict._replace(refusal=Refusal(step="checks", reason=reason, detail=cure))
    return verdict


def outdated_locks(objects: Objects, start: str, tree: str) -> Iterator[tuple[str, str]]:
    """Each manifest, with its lock file."""
    changed = objects.diff(start, tree)
    for path in (PurePosixPath(path) for path in changed if PurePosixPath(path).name in LOCKS):
        blobs = [entry.blob for entry in changed[str(path)]]
        texts = objects.read(blobs, MOST_BYTES)
        old, new = (_requirements(path.name, texts.get(blob, b"")) for blob in blobs)
        if old is None or new is None or old == new:
            continue
        candidates = [f"{tree}:{folder / name}" for folder in path.parents for name in LOCKS[path.name]]
        found = objects.read(candidates, MOST_BYTES)
        if nearest := next((each for each in candidates if each in found), None):
            lock, content = nearest.partition(":")[2], _plain(found[nearest].decode(errors="replace"))
            is_its_own = PurePosixPath(lock).parent == path.parent or _plain(str(path.parent)) in content
            added = {name for name, _ in new} - {name for name, _ in old}
            if is_its_own and (lock not in changed or any(name not in content for name in added)):
                yield str(path), lock


def _requirements(manifest: str, content: bytes) -> Requirements | None:
    """None for a file that is missing or cannot be read, which is the checks' business."""
    import tomllib

    try:
        text = content.decode("utf-8-sig")
        if manifest == "package.json":
            return {each for section in JS_SECTIONS for each in _named(json.loads(text).get(section))}
        return _of_python(tomllib.loads(text)) if text else None
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None


def _of_python(table: Mapping[str, Any]) -> Requirements:
    project, tools = table.get("project", {}), table.get("tool", {})
    lists = (
        project.get("dependencies", ()),
        tools.get("uv", {}).get("dev-dependencies", ()),
        *project.get("optional-dependencies", {}).values(),
        *table.get("dependency-groups", {}).values(),
    )
    lines = (_plain(line) for each in lists for line in each if isinstance(line, str))
    poetry = tools.get("poetry", {})
    tables = (each.get("dependencies") for each in (poetry, *poetry.get("group", {}).values()))
    return {(re.split(r"[^\w-]", line)[0], line) for line in lines}.union(*map(_named, tables))


def _named(section: Mapping[str, object] | None) -> Requirements:
    return {(_plain(name), str(wanted)) for name, wanted in (section or {}).items()}


def _plain(text: str) -> str:
    return re.sub(r"[_.]", "-", text.replace(" ", "").lower())
