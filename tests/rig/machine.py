"""A machine of a fleet."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.rig.desk import until
from tests.rig.project import MAIN


class Machine:
    """`perpetuum worker`, with a home and so with clones of its own."""

    def __init__(self, home, options, env, within=()):
        home.mkdir(exist_ok=True)
        self.home, self.name = home, home.name
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **env}
        self._command = [*within, sys.executable, "-I", MAIN, "worker", "--name", self.name, *options]

    def start(self):
        with (self.home / "output").open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.home, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    @property
    def output(self):
        return (self.home / "output").read_text()

    def says(self, words):
        return until(lambda: words in self.output, 60)

    @property
    def processes(self):
        everyone = psutil.process_iter(["environ"])
        return [each for each in everyone if (each.info["environ"] or {}).get("HOME") == str(self.home)]

    def lose_power(self):
        """All stand still first, or one would see another die and hand in its work."""
        while processes := self._tell_all(psutil.Process.suspend):
            self._tell_all(psutil.Process.kill, processes)
        self.process.wait()

    @contextmanager
    def asleep(self):
        self._tell_all(psutil.Process.suspend)
        try:
            yield
        finally:
            self._tell_all(psutil.Process.resume)

    def _tell_all(self, signal, processes=None):
        for each in (processes := processes or self.processes):
            with suppress(psutil.NoSuchProcess):
                signal(each)
        return processes
