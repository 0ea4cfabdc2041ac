"""Each host that is on PATH."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from perpetuum.doctor import claude, codex
from perpetuum.doctor.findings import Finding, fault, note

HOSTS = {"claude": claude, "codex": codex}


def examine_hosts(root: Path, typed_in: str | None, settings: dict[str, object]) -> Iterator[Finding]:
    none_to_work_with = not (typed_in or settings.get("agent_command") or any(map(shutil.which, HOSTS)))
    needed = {settings.get("host"), settings.get("judge_host")}
    for program, host in HOSTS.items():
        if not shutil.which(program):
            report = fault if program in needed else note
            yield report(f"{host.NAME} (`{program}`) is not on PATH.", f"To use it: npm install -g {host.PACKAGE}")
            continue
        try:
            yield from host.examine(root, typed_here=program == typed_in)
        except (OSError, ValueError, KeyError, TypeError) as error:
            yield fault(f"{host.NAME} could not be examined: {error}", f"Start `{program}`, and cure what it reports.")
    if none_to_work_with:
        yield fault("There is no agent to do the work.", "Install either host, or set agent_command in perpetuum.toml.")
