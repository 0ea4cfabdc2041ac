"""Reads `cargo test`: the build from cargo's JSON, and the tests from their lines, as stable Rust has no other form."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.gate.readers import nextest, selection
from perpetuum.gate.readers.rust import COLOUR, note_failed_build, selected_names
from perpetuum.gate.readers.shim import (
    FAILED,
    PASSED,
    SKIPPED,
    UNLOADABLE,
    Record,
    ask,
    follow,
    show,
    step_aside,
    value_of,
)

RUNS_NO_TESTS = {"--no-run", "--list", "--help", "-h", "--bench"}
QUIET = {"-q", "--quiet"}
OUTCOMES = {"ok": PASSED, "FAILED": FAILED, "ignored": SKIPPED}
STATUS = pattern(r"(?=.{12} ) *[A-Z][a-z-]+ ")
STARTS = pattern(r" +(?:Running (?:.* \((.+)\)|`(.+)`)|Doc-tests (\S+))$")
GIVES_UP = pattern(r"error: (?:doc)?test failed, to rerun pass (?:`.*`|'.*')$")
LAST_WORDS = pattern(r"error: \d+ targets? failed:$")
COUNT = pattern(r"^running (\d+) tests?$", re.M)
TEST = pattern(r"test (\S+)( - should panic)? \.\.\. (ok|FAILED|ignored)?")
DOC_TEST = pattern(r"^test (.+?) - (.*?) ?\(line (\d+)\)(?: - [\w ]+)? \.\.\. (ok|FAILED|ignored)", re.M)
SUMMARY = pattern(r"^(?:failures:\n((?:    .+\n)+)\n)?test result: \w+\. \d+ passed;", re.M)
CAPTURED = pattern(r"^---- (.+) stdout ----\n((?:(?!---- |failures:$).*\n)*)", re.M)


class _Target(NamedTuple):
    """One program of tests, and what it printed. Doctests have no `executable`."""

    source: Path
    executable: str | None
    lines: list[str]


def watch(program: str, args: list[str], record: Record) -> int:
    end = args.index("--") if "--" in args else len(args)
    own, harness = args[:end], args[end + 1 :]
    words = (at for at, word in enumerate(own) if word[:1] not in "+-" and not _is_value(own, at))
    at = next(words, 0)
    if own[at : at + 2] in (["nextest", "run"], ["nextest", "r"]):
        return nextest.watch(program, args, at + 2, record)
    messages = value_of("--message-format", own) or ""
    is_test = own[at : at + 1] in (["test"], ["t"]) and not RUNS_NO_TESTS.intersection(args)
    if not is_test or value_of("--format", harness) not in (None, "pretty") or (messages and "json" not in messages):
        step_aside(program, args)
    run = _Run(set(own), set(harness), shows_json=bool(messages))
    # A failure would hide the tests of every later program. What they print is left out instead.
    added = ["--no-fail-fast"] * run.stops_at_failure + ["--message-format=json-render-diagnostics"] * (not messages)
    harness += _filters(record, harness)
    loud = [word for word in (*own[: at + 1], *added, *own[at + 1 :], "--", *harness) if word not in QUIET]
    status = follow([program, *loud], run.hear, "both")
    for target in run.targets:
        (_read_tests if target.executable else _read_doctests)(record, target, "".join(target.lines))
    if status and not run.targets:
        note_failed_build(record, own, "".join(run.build_output))
    record.stopped_early |= bool(status) and "--fail-fast" in harness
    return status


def _filters(record: Record, harness: list[str]) -> list[str]:
    """A doctest's name holds its line number, so only a part of it can be given."""
    names = selected_names(record)
    filters = [name.removesuffix("(doctest)").strip() for name in names]
    if not (filters and all(filters)) or "--exact" in harness:
        return []
    selection.heed(record.scratch)
    return filters + ["--exact"] * (filters == names)


def _is_value(args: list[str], at: int) -> bool:
    return at > 0 and args[at - 1] in ("--color", "--config", "-C", "-Z")


class _Run:
    """Both streams come as one, which alone shows whose line is whose. They are parted again here."""

    def __init__(self, options: set[str], harness_options: set[str], *, shows_json: bool) -> None:
        self.stops_at_failure = "--no-fail-fast" not in options
        self.targets: list[_Target] = []
        self.build_output: list[str] = []
        self._quiet, self._shows_json = bool(QUIET & options), shows_json
        self._dots = _Dots() if QUIET & (options | harness_options) else None
        self._built: dict[str, _Target] = {}
        self._cargo_speaks, self._building, self._failed = True, True, False

    def hear(self, line: str) -> None:
        plain = COLOUR.sub("", line)
        if self._building and line.startswith('{"reason":'):
            self._hear_build(line)
            return
        if target := self._started_by(plain.rstrip()):
            self.targets.append(target)
        elif GIVES_UP.match(plain) or LAST_WORDS.match(plain):
            self._cargo_speaks = True
            self._failed |= bool(LAST_WORDS.match(plain))
        if self._cargo_speaks or target:
            self.build_output.append(plain)
            self._show("" if self._quiet and STATUS.match(plain) else line, as_error=True)
            self._cargo_speaks = not target
        else:
            self.targets[-1].lines.append(plain)
            self._show(self._dots.shorten(plain) if self._dots else line)

    def _show(self, text: str, *, as_error: bool = False) -> None:
        if not (self._failed and self.stops_at_failure):
            show(text, as_error=as_error)

    def _hear_build(self, line: str) -> None:
        show(line if self._shows_json else "")
        message = json.loads(line)
        self._building = message["reason"] != "build-finished"
        if message["reason"] == "compiler-artifact":
            source, executable = Path(message["target"]["src_path"]), message.get("executable")
            if executable and message["profile"]["test"]:
                self._built[Path(executable).name] = _Target(source, executable, [])
            elif message["target"].get("doctest"):
                self._built[message["target"]["name"].replace("-", "_")] = _Target(source, None, [])

    def _started_by(self, line: str) -> _Target | None:
        """Not by a cargo that a test has started, which names what ours did not build."""
        found = None if self._building else STARTS.match(line)
        if not found:
            return None
        programs = [Path(word).name for word in (found[1] or found[2] or "").split() if "/" in word]
        names = programs or [(found[3] or "").replace("-", "_")]
        target = next((self._built.pop(name) for name in names if name in self._built), None)
        # With --no-fail-fast, cargo's account of a failure ends where the next program starts.
        self._failed |= bool(target and self.targets and self._cargo_speaks)
        return target


class _Dots:
    """What --quiet makes of the tests' lines."""

    def __init__(self) -> None:
        self._total = self._done = self._in_row = 0

    def shorten(self, line: str) -> str:
        if count := COUNT.match(line):
            self._total, self._done, self._in_row = int(count[1]), 0, 0
        found = re.match(r"test (.+?)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", line)
        if not found:
            return line
        self._done += 1
        if found[2] != "FAILED":
            self._in_row += 1
            return "." if found[2] == "ok" else "i"
        progress, self._in_row = f" {self._done - 1}/{self._total}\n" if self._in_row else "", 0
        return f"{progress}{found[1]} --- FAILED\n"


def _read_tests(record: Record, target: _Target, output: str) -> None:
    """What a test prints can tear a result from its name, so the summary has the last word on what failed."""
    count, summaries = COUNT.search(output), list(SUMMARY.finditer(output))
    if not count:  # It has a harness of its own.
        return
    tests = {found[1]: found for found in reversed(list(TEST.finditer(output)))}
    if len(COUNT.findall(output)) > 1 or len(tests) > int(count[1]):
        listed = set(ask(str(target.executable), "--list", "--format=terse").splitlines())
        tests = {name: found for name, found in tests.items() if f"{name}: test" in listed}
    failures = set((summaries[-1][1] or "").split()) if summaries else set()
    messages = dict(CAPTURED.findall(output))
    for name, found in tests.items():
        outcome = OUTCOMES.get(found[3], PASSED if summaries and name not in failures else FAILED)
        # Expecting a failing test to panic makes another test of it.
        record.add(target.source, name + "[should panic]" * bool(found[2]), outcome, messages.get(name, ""))
    if not summaries:
        record.add(target.source, "", UNLOADABLE, f"The tests ended abruptly. {output[-500:]}")


def _read_doctests(record: Record, target: _Target, output: str) -> None:
    """Without their line numbers, which any edit changes."""
    messages = dict(CAPTURED.findall(output))
    for file, item, line, result in sorted(DOC_TEST.findall(output), key=lambda found: int(found[2])):
        source = next((path for folder in target.source.parents if (path := folder / file).exists()), target.source)
        message = messages.get(f"{file} - {item} (line {line})", "")
        record.add(source.resolve(), f"{item} (doctest)".strip(), OUTCOMES[result], message)
