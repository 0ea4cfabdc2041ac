"""What every step of the gate is given, and what it must offer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Interrupted
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment, Refusal, Standing
from perpetuum.ratchet.ratchet import Attempt, Ratchet
from perpetuum.store.loop import Loop
from perpetuum.system import process


@dataclass
class Trial:
    """One tree under test: an attempt, or the owner's own tree when a baseline is taken."""

    loop: Loop
    ratchet: Ratchet
    attempt: Attempt
    label: str
    before: Standing
    """What was measured on the last good tree."""
    standing: Standing
    """Starts as `before`; each step replaces its own part."""
    stop: Callable[[], bool]
    assignment: Assignment = field(default_factory=Assignment)
    report: Report = field(default_factory=Report)
    notes: list[str] = field(default_factory=list)
    """For the owner."""
    proof: str = ""
    ran_commands: bool = False
    needs_owner: bool = False
    """A step has put a question to the owner that the claim cannot stand without."""

    @property
    def settings(self) -> Settings:
        return self.loop.settings

    @property
    def root(self) -> Path:
        return self.loop.place.root

    @property
    def evidence(self) -> Path:
        return self.loop.evidence(self.label)

    def run(self, command: str, output: Path, env: Mapping[str, str] | None = None) -> process.Finished:
        """Runs one of the owner's commands in the checkout, under --check-timeout."""
        self.ran_commands = True
        timeout = self.settings.check_timeout.total_seconds()
        finished = process.run(
            command, cwd=self.root, output=output, mark=self.loop.mark, timeout=timeout, env=env, stop=self.stop
        )
        if finished.cut == "stopped":
            raise Interrupted
        return finished


class Step(Protocol):
    """A module of the gate."""

    def baseline(self, trial: Trial) -> None:
        """Measure the owner's tree into `trial.standing`. Raise `Refused` if this step cannot work."""

    def examine(self, trial: Trial) -> Refusal | None:
        """Why the attempt may not be kept, if it may not. An attempt with no changes comes here with a claim."""

    def doubt(self, trial: Trial) -> str | None:
        """After every step has let the attempt through: why its claim of completion does not stand."""
