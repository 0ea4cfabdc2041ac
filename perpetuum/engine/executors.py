"""Picks what runs a loop's checks, its metric and its --setup."""

from dataclasses import dataclass

from perpetuum.core.events import Warned
from perpetuum.core.text import printable, redact
from perpetuum.execution.base import Command, Executor, Finished
from perpetuum.execution.local import LocalExecutor
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail

TAIL_BYTES = 16 * 1024


def executor_for(loop: Loop, *, takes_proof: bool = False) -> Executor:
    return _Sandboxed(loop, takes_proof) if loop.settings.sandbox else LocalExecutor(*loop.tags)


@dataclass
class _Sandboxed:
    loop: Loop
    takes_proof: bool

    def run(self, command: Command) -> Finished:
        from perpetuum.engine.confinement import bounds_of, hidden_logs
        from perpetuum.execution.sandbox.denials import denial_in
        from perpetuum.execution.sandbox.srt import SrtExecutor

        loop, log = self.loop, command.errors or command.output
        bounds = bounds_of(loop, command.copy, takes_proof=self.takes_proof)
        finished = SrtExecutor(LocalExecutor(*loop.tags), bounds).run(command)
        if not finished.ok and (denial := denial_in(redact(printable(read_tail(log, TAIL_BYTES))))):
            with log.open("a", encoding="utf-8") as file:
                file.write(f"\nperpetuum: {denial.advice}\n")
            told = loop.folder / f"told-of-denied-{denial.kind}"
            if not told.exists() and not log.is_relative_to(hidden_logs()):  # The agent can read a warning.
                loop.record(Warned(text=denial.advice))
                told.touch()
        return finished
