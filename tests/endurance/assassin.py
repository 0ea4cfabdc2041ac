"""Sends SIGKILL at a random moment of real work: a few milliseconds after a randomly chosen write or child process."""

import os
import signal
import sys
import threading
import traceback
from collections import Counter
from multiprocessing import RawValue

from tests.endurance.ground import Forked

MEAN_STEPS = 110
LONGEST_DELAY = 0.006
WORK = {
    "takeover": ("take_hold", 0.3),
    "commit": ("keep", 2),
    "set-aside": ("set_aside", 8),
    "start": ("_bind", 0.8),
    "gate": ("_gate", 0.5),
    "agent's turn": ("supervise", 4),
    "briefs and records": (None, 0.5),
}
"""Each kind of work: a function on the stack meanwhile, and a weight that gives brief work its share of the kills."""


class Assassin:
    def __init__(self, random, kills):
        self.random, self.left, self.tally = random, kills, Counter()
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
        self.tally.update([driver, list(WORK)[self._work.value], *["with its git processes"] * self._with_git])
        self._aim()
        return None

    def _stalk(self):
        timer = threading.Timer(self._delay, self._strike)

        def count(event, arguments):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("subprocess.Popen", "os.rename", "os.remove")) and timer.ident is None:
                self._steps.value -= WORK[_work_under_way()][1]
                if self._steps.value < 0:
                    timer.start()

        if self.left:
            sys.addaudithook(count)

    def _strike(self):
        self._work.value = list(WORK).index(_work_under_way())
        os.kill(0 if self._with_git else os.getpid(), signal.SIGKILL)


def _work_under_way():
    frames = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident])
    stack = {None, *(frame.f_code.co_name for frame, _ in frames)}
    return next(work for work, (function, _) in WORK.items() if function in stack)
