"""Reads `go test` through its -json, and prints from those events what it would have printed without."""

import json
import os
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

from perpetuum.core.patterns import pattern
from perpetuum.gate.readers import selection
from perpetuum.gate.readers.shim import (
    FAILED,
    PASSED,
    SKIPPED,
    UNLOADABLE,
    UNREACHED,
    Record,
    ask,
    follow,
    show,
    step_aside,
    value_of,
)

OUTCOMES = {"pass": PASSED, "fail": FAILED, "skip": SKIPPED}
RUNS_NO_TESTS = {"bench", "fuzz", "list", "c", "n", "h", "help"}
TAKES_VALUE = pattern(
    r"--?(?:test\.)?(?:C|p|o|run|skip|count|cpu|parallel|timeout|shuffle|tags|vet|exec|mod|modfile|overlay|outputdir"
    r"|trace|cover(?:mode|pkg)|\w+profile|\w+flags)"
)
DEFINITION = pattern(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.M)
LISTED = pattern(r"(?:Test|Example|Fuzz)\w*\n")
PROGRESS = pattern(r"=== (?:RUN|PAUSE|CONT|NAME) ")
RESULT = pattern(r" *--- (?:PASS|FAIL|SKIP): ")


def watch(program: str, args: list[str], record: Record) -> int:
    head, rest = _split_after_command(args)
    own = rest[: rest.index("-args")] if "-args" in rest else rest
    flags = _flags([*os.environ.get("GOFLAGS", "").split(), *own])
    if "test" not in head or flags & RUNS_NO_TESTS:
        step_aside(program, args)
    targets = [word for before, word in pairwise(["", *own]) if word[:1] != "-" and not TAKES_VALUE.fullmatch(before)]
    run = _Run(None if "json" in flags else _PlainOutput(verbose="v" in flags, local=not targets))
    # With -v as well, a line that a test prints could pass for a result.
    terse = [word for word in own if not (run.printer and _flags([word]) == {"v"})]
    only = [] if "run" in flags else _selected(record.scratch)
    status = follow([program, *head, "-json", *only, *terse, *rest[len(own) :]], run.hear, "out")
    if status and run.printer and targets and run.packages:
        show("FAIL\n")
    cwd = Path(value_of("-C", head) or ".").resolve()
    if status and not run.packages:
        record.add(cwd / "**/*.go", "", UNLOADABLE, run.build_errors)
    record.stopped_early = any(each.crashed or (each.failed and "failfast" in flags) for each in run.packages.values())
    if record.stopped_early and not (only or flags & {"run", "skip"}):
        run.note_unreached(ask(program, *head, "-json", "-list=.", *rest))
    named = [cwd / target for target in targets if target.endswith(".go")]
    folders = {"command-line-arguments": named[0].parent} if named else _folders(program, cwd, list(run.packages))
    for name, package in run.packages.items():
        package.write(record, folders.get(name, cwd), run.build_errors)
    return status


def _selected(scratch: Path) -> list[str]:
    """A subtest comes with the whole of its function."""
    if not (wanted := selection.asked(scratch)):
        return []
    functions = set()
    for file, names in ((Path(file), names) for file, names in wanted.items() if file.endswith(".go")):
        functions |= {name.partition("[")[0] for name in names}
        for source in () if names else file.parent.glob("*_test.go"):
            functions |= set(DEFINITION.findall(source.read_text(errors="replace")))
    selection.heed(scratch)
    return [f"-run=^({'|'.join(sorted(functions))})$"]


def _split_after_command(args: list[str]) -> tuple[list[str], list[str]]:
    """-C may stand before or after the command, and has to stay the first flag."""
    size = 1
    for word in args[:2]:
        if word.partition("=")[0] == "-C":
            size += 1 if "=" in word else 2
    return args[:size], args[size:]


def _flags(words: list[str]) -> set[str]:
    return {re.sub(r"^--?(?:test\.)?|=.*", "", word) for word in words if word[:1] == "-" and "=false" not in word}


def _folders(program: str, cwd: Path, packages: list[str]) -> dict[str, Path]:
    found = ask(program, "list", "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}", *packages, cwd=cwd)
    pairs = (line.partition("\t") for line in found.splitlines())
    return {package: Path(folder).resolve() for package, _, folder in pairs if folder}


def _event(line: str) -> dict[str, Any] | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    return event if isinstance(event, dict) and "Action" in event else None


class _Package:
    def __init__(self) -> None:
        self.tests: dict[str, str] = {}
        self.running: set[str] = set()
        self.output: dict[str, list[str]] = defaultdict(list)
        self.failed = self.said_farewell = False

    @property
    def crashed(self) -> bool:
        """A panic, a timeout or an exit ends the tests of a package on the spot."""
        return self.failed and bool(self.tests) and not self.said_farewell

    def hear(self, action: str, test: str, text: str) -> None:
        if action == "output" and not (PROGRESS.match(text) or RESULT.match(text)):
            self.output[test].append(text)
            self.said_farewell |= not test and text in ("PASS\n", "FAIL\n")
        elif not test:
            self.failed |= action == "fail"
        elif action == "run":
            self.running.add(test)
            self.tests.setdefault(test, UNREACHED)
        elif action == "pause":
            self.running.discard(test)
        elif action == "cont":
            self.running.add(test)
        elif action in OUTCOMES:
            self.running.discard(test)
            self.tests[test] = FAILED if self.tests.get(test) == FAILED else OUTCOMES[action]  # As under -count=2.

    def write(self, record: Record, folder: Path, build_errors: str) -> None:
        sources = {path: path.read_text(errors="replace") for path in sorted(folder.glob("*_test.go"))}
        files = {name: path for path, text in reversed(sources.items()) for name in DEFINITION.findall(text)}
        for test, outcome in self.tests.items():
            function, _, case = test.partition("/")
            name = f"{function}[{case}]" if case else function
            # An old Go misses the result of a test whose output ends without a newline.
            outcome = (FAILED if self.failed else PASSED) if test in self.running else outcome
            message = "".join(self.output[test]) if outcome == FAILED else ""
            record.add(files.get(function, folder), name, outcome, message)
        if self.failed and sources and not self.tests:
            record.add(folder / "*.go", "", UNLOADABLE, build_errors or "".join(self.output[""]))


class _Run:
    def __init__(self, printer: "_PlainOutput | None") -> None:
        """With no `printer`, the owner has asked for the events themselves."""
        self.printer = printer
        self.packages: dict[str, _Package] = defaultdict(_Package)
        self.build_errors = ""

    def hear(self, line: str) -> None:
        event = _event(line)
        if not (event and self.printer):
            show(line)
        if not event:
            if line.startswith("FAIL\t"):  # Before Go 1.24, a package that does not build gets no event.
                self.packages[line.split()[1]].failed = True
            return
        text = event.get("Output", "")
        if event["Action"] == "build-output":
            self.build_errors += text
            show(text if self.printer else "", as_error=True)
        elif package := event.get("Package"):
            self.packages[package].hear(event["Action"], event.get("Test", ""), text)
            if self.printer:
                self.printer.hear(package, event["Action"], event.get("Test", ""), text)

    def note_unreached(self, listing: str) -> None:
        for event in filter(None, map(_event, listing.splitlines())):
            package = self.packages.get(event.get("Package", ""))
            if package and package.failed and package.tests and LISTED.fullmatch(event.get("Output", "")):
                package.tests.setdefault(event["Output"].strip(), UNREACHED)


class _PlainOutput:
    """Under -json the tests are verbose, packages talk at once, and a subtest's result comes before its parent's."""

    def __init__(self, *, verbose: bool, local: bool) -> None:
        self._verbose, self._local = verbose, local
        self._waiting: dict[str, list[str]] = {}
        self._ended: dict[str, str] = {}
        self._held: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._running: set[tuple[str, str]] = set()

    def hear(self, package: str, action: str, test: str, text: str) -> None:
        lines = self._waiting.setdefault(package, [])
        if action == "run":
            self._running.add((package, test))
        elif action == "output":
            lines += self._lines_for(package, test, text)
        elif action in OUTCOMES and not test:
            self._ended[package] = action
        self._print_in_order()

    def _lines_for(self, package: str, test: str, text: str) -> list[str]:
        if PROGRESS.match(text):
            return [text] if self._verbose else []
        if test and RESULT.match(text):
            return self._result(package, test, text)
        if not self._verbose and (package, test) in self._running and text.startswith("    "):
            self._held[package, test].append(text)
            return []
        return [text]

    def _result(self, package: str, test: str, text: str) -> list[str]:
        self._running.discard((package, test))
        lines = [text, *self._held.pop((package, test), [])]
        if not (self._verbose or text.lstrip().startswith("--- FAIL")):
            return []
        while test := test.rpartition("/")[0]:
            if (package, test) in self._running:
                self._held[package, test] += [f"    {line}" for line in lines]
                return []
        return lines

    def _print_in_order(self) -> None:
        while self._waiting:
            package, lines = next(iter(self._waiting.items()))
            ending, in_full = self._ended.pop(package, None), self._verbose or self._local
            if ending or in_full:
                show("".join(lines if in_full or ending == "fail" else lines[-1:]))
                lines.clear()
            if not ending:
                return
            del self._waiting[package]
