"""A pytest plugin that writes down each test's outcome.

A copy of this file runs inside the project's own pytest and Python, so it imports nothing of ours.
"""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

SETUP = "PERPETUUM_PYTEST"
CHANGED = (SETUP, "PYTEST_ADDOPTS", "PYTHONPATH", "PATH", "NODE_OPTIONS")
WORST_LAST = "USPFE"
NO_TESTS = 5


def pytest_load_initial_conftests(early_config: Any, args: Any) -> None:
    if SETUP not in os.environ:
        return
    setup = json.loads(os.environ[SETUP])
    args[:] = [argument for argument in args if argument != setup["argument"]]
    # The tests, and any pytest that they start, see the environment as it would be without us.
    ours = {name: os.environ[name] for name in CHANGED if name in os.environ}
    del os.environ[SETUP]
    _take_out("PYTEST_ADDOPTS", setup["quoted"], " ")
    _take_out("PYTHONPATH", setup["folder"], os.pathsep)
    _take_out("PATH", setup["shims"], os.pathsep)
    _take_out("NODE_OPTIONS", setup["preload"], " ")
    early_config.add_cleanup(lambda: os.environ.update(ours))
    early_config.pluginmanager.register(Recorder(setup["folder"], setup["go_on"]))
    if Path(setup["folder"], "selection").exists():
        early_config.pluginmanager.register(Selector(setup["folder"]))
        if early_config.pluginmanager.hasplugin("xdist"):  # Its workers would collect without us.
            args.insert(args.index("--") if "--" in args else len(args), "-n0")


def _take_out(name: str, ours: str, separator: str) -> None:
    rest = os.environ.pop(name, "").replace(separator + ours, "").replace(ours + separator, "").replace(ours, "")
    if rest:
        os.environ[name] = rest


def _root_of(config: Any) -> str:
    return os.path.realpath(str(config.rootpath if hasattr(config, "rootpath") else config.rootdir))


def _marked_to_skip(item: Any) -> bool:
    marks = list(item.iter_markers()) if hasattr(item, "iter_markers") else []
    conditions = [
        mark.name == "skip" or mark.kwargs.get("condition", mark.args[0] if mark.args else True)
        for mark in marks
        if mark.name in ("skip", "skipif", "xfail")
    ]
    return any(condition is True for condition in conditions)


def _last_words(traceback: str) -> str:
    """A syntax error names its file some lines earlier. Without that, the test file would get the blame."""
    last = traceback.strip().rpartition("\n")[2]
    place = re.search(r'^E +File "(.+)", line \d+$', traceback, re.MULTILINE)
    return f"{last} (in {Path(place[1]).name})" if place else last


class Recorder:
    def __init__(self, folder: str, go_on: bool) -> None:
        self.folder = folder
        self.go_on = go_on
        self.tests: Any = {}
        self.messages: Any = {}
        self.skipped_files: Any = []
        self.listed_all = True

    def pytest_configure(self, config: Any) -> None:
        # One file that cannot be imported would otherwise hide how every other test fares.
        config.option.continue_on_collection_errors = True
        if self.go_on:
            config.option.maxfail = 0
        if config.pluginmanager.hasplugin("xdist"):
            config.pluginmanager.register(Distributed(self))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.note(report.nodeid, "E", report)
        elif report.skipped:
            self.skipped_files.append(report.nodeid)

    def pytest_collection_finish(self, session: Any) -> None:
        self.listed_all = not (getattr(session, "shouldfail", False) or session.shouldstop)
        for item in getattr(session, "items", ()):
            self.note(item.nodeid, "S" if _marked_to_skip(item) else "U")

    def pytest_runtest_logreport(self, report: Any) -> None:
        # A pass that carries a traceback is a failure that some hook has relabelled.
        if report.failed or (report.passed and report.longrepr):
            self.note(report.nodeid, "F", report)
        elif report.skipped or hasattr(report, "wasxfail"):
            self.note(report.nodeid, "S")
        elif report.passed and report.when == "call":
            self.note(report.nodeid, "P")

    def pytest_sessionfinish(self, session: Any) -> None:
        config = session.config
        if config.option.collectonly:
            return
        junit = getattr(config.option, "xmlpath", None)
        record = {
            "root": _root_of(config),
            "tests": self.tests,
            "messages": self.messages,
            "skipped_files": self.skipped_files,
            "listed_all": self.listed_all,
            "junit": junit and os.path.realpath(junit),
        }
        handle, name = tempfile.mkstemp(dir=self.folder)
        with os.fdopen(handle, "w") as file:
            json.dump(record, file)
        Path(name).rename(name + ".json")

    def note(self, test: str, outcome: str, report: Any = None) -> None:
        self.tests[test] = max(outcome, self.tests.get(test, "U"), key=WORST_LAST.index)
        if report is not None:
            crash = getattr(report.longrepr, "reprcrash", None)
            text = crash.message if crash else _last_words(str(report.longrepr))
            self.messages.setdefault(test, text[:2000])


class Selector:
    """Runs only the tests that `selection.py` asks for."""

    def __init__(self, folder: str) -> None:
        self.wanted = json.loads(Path(folder, "selection").read_text())
        Path(folder, "narrowed").touch()

    def pytest_configure(self, config: Any) -> None:
        config.option.maxfail = 0

    def pytest_collection_modifyitems(self, config: Any, items: Any) -> None:
        root = _root_of(config)
        items[:] = [item for item in items if self.wants(root, item.nodeid)]

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == NO_TESTS:  # They may be those of the check's next command.
            session.exitstatus = 0

    def wants(self, root: str, test: str) -> bool:
        file, _, name = test.partition("::")
        names = self.wanted.get(os.path.normpath(Path(root, file)))
        return names is not None and (not names or any(f"{name}::".startswith(f"{each}::") for each in names))


class Distributed:
    """With pytest-xdist, the workers collect and this process only hears of it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def pytest_xdist_node_collection_finished(self, ids: Any) -> None:
        for test in ids:
            self.recorder.note(test, "U")
