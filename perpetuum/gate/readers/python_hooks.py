"""Loads the recorders for pytest and unittest under no file's name, so that a check's coverage does not count them.

This runs first inside the project's own Python, which may be an old one, so it imports nothing of ours.
"""

import sys
from importlib.machinery import ModuleSpec
from typing import Any


def run_nameless(path: str, namespace: Any) -> Any:
    with open(path, "rb") as file:  # noqa: PTH123
        exec(compile(file.read(), "<perpetuum>", "exec"), namespace)
    return namespace


class PytestRecorder:
    """A finder and a loader for one module."""

    def __init__(self, readers: str) -> None:
        self.source = readers + "/pytest_plugin.py"

    def find_spec(self, name: str, *_: Any) -> Any:
        return ModuleSpec(name, self) if name == "perpetuum_gate" else None  # type: ignore[arg-type]

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        run_nameless(self.source, vars(module))


def install(scratch: str, readers: str) -> None:
    sys.meta_path.insert(0, PytestRecorder(readers))
    if "unittest" in getattr(sys, "orig_argv", ["unittest"] * (getattr(sys, "argv", [])[:1] == ["-m"])):
        run_nameless(readers + "/unittest_plugin.py", {"__name__": "perpetuum_unittest"})["install"](scratch)


if "places" in globals():
    install(*globals()["places"])
