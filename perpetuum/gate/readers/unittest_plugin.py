"""Writes down each test's outcome under `python -m unittest`.

This runs inside the project's own Python, which may be an old one, so it imports nothing of ours.
"""

import json
import os
import re
import sys
import time
import unittest
from pathlib import Path
from typing import Any


def install(scratch: str) -> None:
    run = unittest.TextTestRunner.run

    def run_and_record(runner: Any, test: Any) -> Any:
        unittest.TextTestRunner.run = run  # type: ignore[method-assign]
        if scratch not in os.environ.get("PYTHONPATH", ""):
            return run(runner, test)
        _leave_environment(scratch)
        if Path(scratch, "selection").exists():
            test, runner.failfast = _selected(scratch, test), False
        tests, started, make_result = _flatten(test), set(), runner._makeResult
        names = [_name(each) for each in tests]  # Before a test can change the folder or the modules.

        def make_watched_result() -> Any:
            result = make_result()
            start = result.startTest

            def start_and_note(case: Any) -> None:
                started.add(id(case))
                start(case)

            result.startTest = start_and_note
            return result

        runner._makeResult = make_watched_result
        result = run(runner, test)
        _save(scratch, list(_results(result, tests, names, started)))
        return result

    unittest.TextTestRunner.run = run_and_record  # type: ignore[method-assign, assignment]


def _leave_environment(scratch: str) -> None:
    """The tests, and any runner that they start, see the environment as it would be without us."""
    entry = f"(?:^|{os.pathsep}){re.escape(scratch)}[^{os.pathsep}]*"
    options = {
        "NODE_OPTIONS": ' ?--require="[^"]*preload.cjs"',
        "PYTEST_ADDOPTS": f"'--junitxml={re.escape(scratch)}[^']*' ?",
    }
    for name, ours in {"PATH": entry, "PYTHONPATH": entry, **options}.items():
        rest = re.sub(ours, "", os.environ.pop(name, "")).lstrip(os.pathsep)
        if rest:
            os.environ[name] = rest


def _selected(scratch: str, suite: Any) -> Any:
    """The tests that `selection.py` asks for."""
    wanted = json.loads(Path(scratch, "selection").read_text())
    Path(scratch, "narrowed").touch()

    def wants(test: Any) -> bool:
        file, _, name = _name(test).partition("::")
        return file in wanted and (not wanted[file] or any(f"{name}::".startswith(f"{n}::") for n in wanted[file]))

    return unittest.TestSuite(filter(wants, _flatten(suite)))


def _flatten(test: Any) -> Any:
    return [case for each in test for case in _flatten(each)] if isinstance(test, unittest.TestSuite) else [test]


def _stands_for_module(test: Any) -> bool:
    return type(test).__module__ == "unittest.loader"


def _name(test: Any) -> str:
    if _stands_for_module(test):
        module = test._testMethodName
        stems = [Path(folder, *module.split(".")) for folder in sys.path]
        files = (file for stem in stems for file in (stem.with_suffix(".py"), stem) if file.exists())
        return os.path.realpath(next(files, Path(*module.split(".")).with_suffix(".py")))
    file = getattr(sys.modules.get(type(test).__module__), "__file__", None)
    if not file or type(test).__module__ in ("doctest", "unittest.case"):
        return str(test.id())
    return f"{os.path.realpath(file)}::{type(test).__name__}::{test.id().rpartition(type(test).__name__ + '.')[2]}"


def _results(result: Any, tests: Any, names: Any, started: Any) -> Any:
    """A class or module that cannot be set up is one entry, in place of its tests."""
    surprises = [(test, "It was expected to fail") for test in result.unexpectedSuccesses]
    kinds = (("S", result.skipped + result.expectedFailures), ("F", result.failures + result.errors + surprises))
    heard = {}
    for outcome, pairs in kinds:
        for test, text in pairs:
            case = getattr(test, "test_case", test)
            # Any other is named like "setUpClass (module.Class)".
            key = id(case) if isinstance(case, unittest.TestCase) else case.id().rpartition("(")[2].rstrip(")")
            heard[key] = (outcome, _gist(text))
    for test, name in zip(tests, names):  # noqa: B905
        module = type(test).__module__
        set_up = heard.get(module) or heard.get(f"{module}.{type(test).__qualname__}")
        outcome, message = heard.get(id(test)) or (("P", "") if id(test) in started else set_up or ("U", ""))
        if outcome == "F" and (_stands_for_module(test) or id(test) not in started):
            yield name.rpartition("::")[0] or name, "E", message
        elif not _stands_for_module(test):
            yield name, outcome, message


def _gist(traceback: str) -> str:
    lines = traceback.splitlines()
    return "\n".join(line for line in lines if not line.startswith(("Traceback", "  ")))[:2000]


def _save(scratch: str, tests: Any) -> None:
    draft = Path(scratch, "records", f"{int(time.time() * 1000)}-{os.getpid()}")
    draft.write_text(json.dumps({"run": draft.name, "tests": tests, "stopped_early": False}))
    draft.rename(f"{draft}.json")
