"""Reads CTest through its JUnit XML."""

import os
import re
import subprocess
from pathlib import Path
from xml.etree.ElementTree import parse

from perpetuum.gate.readers.shim import FAILED, PASSED, SKIPPED, Record, ask, step_aside, value_of
from perpetuum.system.files import signature

FIRST_WITH_JUNIT = [3, 21]
OTHER_WORK = {
    "-N",
    "--show-only",
    "-S",
    "--script",
    "--build-and-test",
    "--print-labels",
    "--version",
    "--list-presets",
}


def watch(program: str, args: list[str], record: Record) -> int:
    version = [int(number) for number in re.findall(r"\d+", ask(program, "--version"))[:2]]
    if version < FIRST_WITH_JUNIT or any(word.partition("=")[0] in OTHER_WORK or "--help" in word for word in args):
        step_aside(program, args)
    owners = value_of("--output-junit", args)
    report = Path(value_of("--test-dir", args) or ".", owners or record.scratch / f"ctest-{os.getpid()}.xml")
    stale = signature(report)
    status = subprocess.call([program, *([] if owners else ["--output-junit", str(report)]), *args], close_fds=False)
    if signature(report) not in (stale, []):
        for case in parse(report).iter("testcase"):
            skip = case.find("skipped")
            reason = "" if skip is None else skip.get("message", "")
            # A test whose program is missing is written as skipped, and fails the run.
            is_skipped = case.get("status") == "disabled" or reason.startswith("SKIP_")
            outcome = SKIPPED if is_skipped else PASSED if case.get("status") == "run" else FAILED
            message = reason or case.findtext("system-out", "")[-500:]
            record.add(None, case.get("name", ""), outcome, message if outcome == FAILED else "")
    record.stopped_early = bool(status) and "--stop-on-failure" in args
    return status
