"""Reads JUnit XML, as the various runners write it."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from perpetuum.core.patterns import pattern
from perpetuum.execution.base import Finished
from perpetuum.gate.names import JAVA_CLASS, SOURCE_FILE, is_invented
from perpetuum.gate.outcomes import FAILED, PASSED, SKIPPED, UNLOADABLE, ReportedTests
from perpetuum.gate.readers.base import Setup, without_root
from perpetuum.system.files import signature
from perpetuum.workspace.base import working_folder

STOPS_EARLY = pattern(r"(?<!\S)(?:-x|--?(?:bail|maxfail|exitfirst|fail-?fast))\b")
NAMELESS = ("", "pytest", "test", "Mocha Tests")
MOST_BYTES = 50 * 1024**2
CHUNK_BYTES = 1024**2
NOT_RUN = ("disabled", "notrun")

Case = tuple[tuple[str, ...], Any]
"""The suites around a test case, and the case."""


class JUnitFiles:
    """What --junit names, be it a file, a folder or a pattern. Only a file that the run wrote counts."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._named = setup, setup.settings.junit
        self._stale = self._stamps()

    @contextmanager
    def listening(self) -> Iterator[dict[str, str | None]]:
        # Otherwise jest-junit says nothing of a file that does not load.
        yield {"JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true"} if self._named else {}

    def backs_off(self, finished: Finished, output: Path) -> bool:
        return False

    def read_into(self, reported: ReportedTests) -> None:
        root, fresh = self._setup.root, [path for path, now in self._stamps().items() if self._stale.get(path) != now]
        for path in fresh:
            if os.path.realpath(path) not in reported.counted_files:
                source = os.path.relpath(path, root)
                read_into(reported, load(path), source, root, self._setup.command, self._setup.heed_cancel)
        reported.has_junit = bool(fresh)
        if fresh and not reported.tests and not reported.problem:
            reported.problem = f"{self._named} holds no test"

    def _stamps(self) -> dict[Path, list[int]]:
        if not self._named:
            return {}
        root = working_folder(self._setup.root, self._setup.settings)
        if (named := root / self._named).exists():
            paths = list(named.rglob("*.xml")) if named.is_dir() else [named]
        else:
            paths = [root / match for match in glob.glob(self._named, root_dir=root, recursive=True)]  # noqa: PTH207
        return {path: signature(path.resolve()) for path in sorted(paths) if path.is_file()}


def load(path: Path) -> bytes:
    """No more than `read_into` needs to see that there is too much."""
    with path.open("rb") as file:
        return file.read(MOST_BYTES + 1)


def cases_in(
    reported: ReportedTests, document: bytes, source: str, heed_cancel: Callable[[], None]
) -> list[Case] | None:
    """None for a document that cannot be read. That is then the `problem` of the results."""
    from xml.etree.ElementTree import XMLParser

    if len(document) > MOST_BYTES:
        reported.problem = f"{source} is over {MOST_BYTES // 1024**2} MB. Keep the tests' output out of it"
        return None
    parser, document, cases = XMLParser(), document.lstrip(), []
    try:
        for start in range(0, len(document), CHUNK_BYTES):
            heed_cancel()
            parser.feed(document[start : start + CHUNK_BYTES])
        for case in _cases(parser.close(), ()):
            heed_cancel()
            cases.append(case)
    except (SyntaxError, ValueError, LookupError, RecursionError) as error:
        reported.problem = f"{source} is not JUnit XML ({error})" if document.strip() else f"{source} is empty"
        return None
    return cases


def read_into(
    reported: ReportedTests,
    document: bytes,
    source: str,
    root: Path,
    command: str,
    heed_cancel: Callable[[], None] = lambda: None,
) -> None:
    cases = cases_in(reported, document, source, heed_cancel)
    if cases is None:
        return
    reported.reports += 1
    reported.may_list_retries = True
    last_run = ""
    for suites, case in cases:
        heed_cancel()
        parts = _names(suites, (case.classname or "").strip(), (case.name or "").strip())
        outcome, message = outcome_of(case)
        not_collected = message == "collection failure"
        if outcome == FAILED and (not_collected or SOURCE_FILE.fullmatch(case.name or "")):
            outcome, parts = UNLOADABLE, parts[-1:]
        elif message == "collection skipped":
            continue
        name = without_root("::".join(parts), root)
        stands_for_more = is_invented(name) or JAVA_CLASS.fullmatch(name)
        reported.add(name, UNLOADABLE if outcome == FAILED and stands_for_more else outcome, message)
        if outcome != SKIPPED:
            last_run = FAILED if not_collected else outcome
        elif not message:
            reported.bare_skips.add(name)
    reported.may_omit |= bool(STOPS_EARLY.search(command))
    reported.ends_in_failure |= last_run == FAILED


def _names(suites: tuple[str, ...], classname: str, title: str) -> list[str]:
    """From the outermost suite to the test's own name."""
    if classname == title or (suites and f" {title}".endswith(f" {suites[-1]} {classname}")):
        # jest-junit and mocha-junit-reporter repeat the title as the class, and put its suites in front of it.
        suites = tuple(filter(SOURCE_FILE.fullmatch, suites))
        classname, title = title.removesuffix(classname).strip(), classname
    return [*dict.fromkeys(part for part in (*suites, classname) if part not in NAMELESS), title]


def _cases(element: Any, suites: tuple[str, ...]) -> Iterator[Case]:
    """In the order of the file. junitparser's own walk misses tests outside any suite, which node writes."""
    from junitparser import TestCase

    if element.tag == "testcase":
        yield suites, TestCase.fromelem(element)  # type: ignore[no-untyped-call]
    elif element.tag in ("testsuites", "testsuite"):
        for child in element:
            yield from _cases(child, (*suites, element.get("name", "")) if element.tag == "testsuite" else suites)


def outcome_of(case: Any) -> tuple[str, str]:
    from junitparser import Skipped

    # A skip comes first, because node reports a failing "todo" test as both.
    for result in sorted(case.result, key=lambda result: not isinstance(result, Skipped)):
        return SKIPPED if isinstance(result, Skipped) else FAILED, (result.message or result.text or "")[:2000]
    status = case._elem.get("status")  # All that CTest and GoogleTest say of a disabled test.
    return (SKIPPED, status) if status in NOT_RUN else (PASSED, "")
