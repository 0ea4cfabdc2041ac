"""Counts and caps an agent's calls from outside, so that no way's own bookkeeping is believed."""

import shlex
import shutil

from benchmarks.evaluation.workplace import Workplace

COUNT = """\
if [ $(wc -l < {calls}) -ge {cap} ]; then : > {refused}; exec sleep 86400; fi
echo >> {calls}"""
"""A call over the cap waits to be ended. If it failed, perpetuum would take that for a crash and try again."""


class Meter:
    def __init__(self, place: Workplace, cap: int) -> None:
        self._place, self._calls, self._refused = place, place.folder / "calls", place.folder / "refused"
        self._calls.touch()
        self._count = COUNT.format(
            calls=shlex.quote(str(self._calls)), refused=shlex.quote(str(self._refused)), cap=cap
        )

    def before_command(self, command: str) -> str:
        """The command to run in its place."""
        return shlex.quote(str(self._place.add_program("agent", f"{self._count}\n{command}")))

    def before_host(self, host: str) -> None:
        """perpetuum also starts a host to ask for its settings, which calls no model."""
        program = shlex.quote(shutil.which(host) or host)
        self._place.add_program(host, f'case $1 in -p|exec)\n{self._count}\nesac\nexec {program} "$@"')

    @property
    def calls(self) -> int:
        return self._calls.read_text().count("\n")

    def has_refused(self) -> bool:
        return self._refused.exists()
