"""The settings of test runners and linters, and the checks' scripts, inside a project's manifest."""

import copy
import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from perpetuum.gate.owners.two_jobs.spans import Span, by_key, put_back

Keys = Iterable[tuple[str, ...]]

PYTHON_TOOLS = (
    *("pytest", "coverage", "tox", "nose2", "ruff", "mypy", "pyright", "basedpyright", "ty", "pylint", "flake8"),
    *("pycodestyle", "black", "isort", "bandit", "codespell", "poe", "taskipy"),
)
PYPROJECT = (
    *(("tool", tool) for tool in PYTHON_TOOLS),
    ("tool", "pdm", "scripts"),
    ("tool", "poetry", "plugins", "pytest11"),
    ("project", "entry-points", "pytest11"),
)
CARGO = (
    *(("test",), ("lints",), ("workspace", "lints"), ("workspace", "default-members"), ("package", "autotests")),
    *(("lib", "test"), ("lib", "doctest"), ("lib", "harness"), ("profile", "test")),
    *(("profile", "dev", "debug-assertions"), ("profile", "dev", "overflow-checks")),
)
NODE_TOOLS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "eslintIgnore", "prettier", "xo", "standard")
NO_TEST_YET = "Error: no test specified"


def pyproject(old: str, new: str) -> str:
    return _with_keys(old, new, PYPROJECT, tomllib.loads, _as_toml)


def cargo(old: str, new: str) -> str:
    return _with_keys(old, new, CARGO, tomllib.loads, _as_toml)


def package(old: str, new: str, scripts: Collection[str]) -> str:
    """`scripts` are those that the checks call."""
    called = (("scripts", f"{when}{name}") for name in scripts for when in ("pre", "", "post"))
    keys = (*((tool,) for tool in NODE_TOOLS), *(called if old and NO_TEST_YET not in old else ()))
    return _with_keys(old, new, keys, json.loads, lambda data: json.dumps(data, indent=2) + "\n")


def setup_cfg(old: str, new: str) -> str:
    return put_back(by_key(old, _sections(old)), new, list(_sections(new)))


def _sections(text: str) -> Iterator[Span]:
    for section in re.finditer(r"^\[(?:tool:)?(\w+)[^\n]*(?:\n+(?!\[)[^\n]+)*", text, re.M):
        if section[1] in PYTHON_TOOLS:
            yield Span(section[0].partition("]")[0], *section.span())


def _with_keys(old: str, new: str, keys: Keys, parse: Callable[[str], Any], write: Callable[[Any], str]) -> str:
    try:
        before, now = (parse(text.removeprefix("\ufeff")) if text else dict[str, Any]() for text in (old, new))
    except (ValueError, RecursionError):  # Then no tool can read it, which the checks will say.
        return new
    merged = copy.deepcopy(now)
    for *tables, key in keys if isinstance(now, dict) else ():
        wanted = _table(before, tables).get(key)
        if wanted != _table(merged, tables).get(key):
            table = merged
            for name in tables:
                table[name] = table = table[name] if isinstance(table.get(name), dict) else {}
            table.pop(key) if wanted is None else table.update({key: wanted})
    return new if merged == now else write(merged)


def _table(data: Any, names: list[str]) -> dict[str, Any]:
    for name in names:
        data = data.get(name) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _as_toml(data: Any) -> str:
    import tomli_w

    return tomli_w.dumps(data)
