"""Reads `cargo nextest run` through its JUnit XML, which a tool may ask for beneath the owner's own settings."""

import json
import os
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import parse

from perpetuum.gate.readers import selection
from perpetuum.gate.readers.rust import COLOUR, manifest_option, note_failed_build, selected_names
from perpetuum.gate.readers.shim import FAILED, PASSED, SKIPPED, Record, ask, follow, show, step_aside
from perpetuum.system.files import signature

RUNS_NO_TESTS = {"--no-run", "--help", "-h"}
BUILD_FAILED = (101, 102, 104)
USAGE_ERRORS = (2, 96)
# Which tests come before the first failure differs from run to run.
SETTINGS = "[profile.default]\nfail-fast = false\n[profile.default.junit]\npath = {}\n"


def watch(program: str, args: list[str], options_start: int, record: Record) -> int:
    if RUNS_NO_TESTS.intersection(args):
        step_aside(program, args)
    report, settings = (record.scratch / f"nextest-{os.getpid()}.{kind}" for kind in ("xml", "toml"))
    settings.write_text(SETTINGS.format(json.dumps(str(report), ensure_ascii=False)))
    workspace = json.loads(ask(program, "metadata", "--no-deps", "--format-version=1", *manifest_option(args)) or "{}")
    # A report that the owner has set up is written instead of ours.
    store = Path(workspace.get("workspace_root", "."), "target/nextest")
    stale = {path: signature(path) for path in store.rglob("*.xml")}
    output = _Output(str(settings))
    added = f"--tool-config-file=perpetuum:{settings}"
    status = follow(
        [program, *args[:options_start], added, *_filters(record), *args[options_start:]], output.hear, "err"
    )
    if status in USAGE_ERRORS and output.names_our_option:
        step_aside(program, args)
    output.flush()
    written = [path for path in (report, *store.rglob("*.xml")) if signature(path) != stale.get(path, [])]
    for path in written[:1]:
        _read(record, path, _sources(workspace))
    if status in BUILD_FAILED:
        note_failed_build(record, args, "".join(output.lines))
    record.stopped_early = any(" not run due to " in line for line in output.lines)
    return status


def _filters(record: Record) -> list[str]:
    if not (names := selected_names(record)):
        return []
    selection.heed(record.scratch)
    return ["-E", " | ".join(f"test(={name})" for name in names)]


class _Output:
    """A refusal of what we added is held back, since the run is then made again."""

    def __init__(self, settings: str) -> None:
        self.lines: list[str] = []
        self.names_our_option = False
        self._ours, self._held = ("--tool-config-file", settings), ""

    def hear(self, line: str) -> None:
        self.lines.append(COLOUR.sub("", line))
        self.names_our_option |= len(self.lines) == 1 and any(each in line for each in self._ours)
        self._held += line
        if not self.names_our_option:
            self.flush()

    def flush(self) -> None:
        show(self._held, as_error=True)
        self._held = ""


def _sources(workspace: dict[str, Any]) -> dict[str, Path]:
    """By nextest's name for each program of tests."""
    sources = {}
    for package in workspace.get("packages", ()):
        for target in package["targets"]:
            kind, name = target["kind"][0], target["name"]
            suffix = f"::{name}" if kind == "test" else f"::{kind}/{name}"
            is_library = kind.endswith("lib") or kind == "proc-macro"
            sources[package["name"] + ("" if is_library else suffix)] = Path(target["src_path"])
    return sources


def _read(record: Record, report: Path, sources: dict[str, Path]) -> None:
    for case in parse(report).iter("testcase"):
        program, name = case.get("classname", ""), case.get("name", "")
        fault = next((child for child in case if child.tag in ("failure", "error")), None)
        outcome = FAILED if fault is not None else PASSED if case.find("skipped") is None else SKIPPED
        message = "" if fault is None else fault.text or fault.get("message", "")
        record.add(sources.get(program), name if program in sources else f"{program}::{name}", outcome, message)
