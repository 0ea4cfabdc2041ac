"""Sends SIGKILL at a random moment of real work: a few milliseconds after a randomly chosen write or child process."""

import os
import signal
import sys
import threading
import traceback
from collections import Counter
from contextlib import suppress
from multiprocessing import RawValue

import psutil

from tests.endurance.ground import Forked

MEAN_STEPS = 110
LONGEST_DELAY = 0.006
WORK = {
    "takeover": ("take_hold", 0.3),
    "commit": ("keep", 2),
    "set-aside": ("set_aside", 8),
    "start": ("_bind", 0.8),
    "gate": ("evaluate", 0.5),
    "agent's turn": ("supervise", 4),
    "briefs and records": (None, 0.5),
}
"""Each kind of work: a function on the stack meanwhile, and a weight that gives brief work its share of the kills."""


class Assassin:
    def __init__(self, random, kills, kinds=WORK):
        self.random, self.left, self.tally, self.kinds = random, kills, Counter(), kinds
        self._victim = None
        self._steps, self._work = RawValue("d"), RawValue("i")
        self._aim()

    def _aim(self):
        self._steps.value = self.random.expovariate(1 / MEAN_STEPS)
        self._delay, self._with_git = self.random.uniform(0, LONGEST_DELAY), self.random.random() < 0.5

    def run(self, driver, work, stdin=""):
        """The finished process, or None if it was killed. The countdown goes on from one process to the next."""
        process = Forked(lambda: self._stalk() or work(), stdin).wait()
        if process.status != -signal.SIGKILL:
            return process
        self.left -= 1
        self.tally.update([driver, list(self.kinds)[self._work.value], *["with its git processes"] * self._with_git])
        self._aim()
        return None

    def _stalk(self):
        timer, first = threading.Timer(self._delay, self._strike), threading.Lock()

        def count(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("subprocess.Popen", "os.rename", "os.remove")) and self._victim is None:
                self._steps.value -= self.kinds[self._work_of(threading.get_ident())][1]
                if self._steps.value < 0 and first.acquire(blocking=False):
                    self._victim = threading.get_ident()
                    timer.start()

        if self.left:
            sys.addaudithook(count)

    def _strike(self):
        self._work.value = list(self.kinds).index(self._work_of(self._victim))
        doomed = [each.pid for each in psutil.Process().children() if self._with_git and _is_git(each)]
        # From outside, so that we die first and never see them fail.
        os.posix_spawn("/bin/sh", ["sh", "-c", f"kill -9 {os.getpid()} {' '.join(map(str, doomed))}"], {})

    def _work_of(self, thread):
        frames = traceback.walk_stack(sys._current_frames().get(thread))
        stack = {None, *(frame.f_code.co_name for frame, _ in frames)}
        return next(work for work, (function, _) in self.kinds.items() if function in stack)


def _is_git(process):
    """Each is in a session of its own, which a signal to our group would not reach."""
    with suppress(psutil.Error):
        return process.name() == "git"
