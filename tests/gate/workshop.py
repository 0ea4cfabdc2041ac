"""The real engine on a real repository, with a shell script for an agent."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.events import Concluded, Paused
from perpetuum.core.phases import Driver
from perpetuum.core.turn import Outage, Spend, Turn
from perpetuum.engine import control, start
from perpetuum.engine.iteration import Engine
from perpetuum.ratchet.authorship import AGENT_NAME
from perpetuum.recipes.library import locked_prompts
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from tests.ratchet.conftest import Repo
from tests.rig.worker import block

TOKENS_A_TURN = 100
RUNNER = Driver(kind="runner", host="command")


class Clock:
    def __init__(self):
        self.time, self.meanwhile = datetime(2030, 1, 1, tzinfo=UTC), None

    def now(self):
        return self.time

    def sleep(self, seconds, wake):
        self.time += timedelta(seconds=seconds)
        meanwhile, self.meanwhile = self.meanwhile, None
        if meanwhile:
            meanwhile()


class Workshop(Repo):
    def __init__(self, root, marked=False):
        """`marked`: as in a runner, where the agent's git is told from the owner's."""
        super().__init__(root)
        self.marked = marked
        self.clock, self.told, self.work = Clock(), [], None

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files):
        self.write(files)
        self.sh("git add -A; git commit -qm Project")

    def begin(self, four_rules=True, **options):
        settings = Settings(**{"judge": "never", "repairs": 0, "stall_after": 0} | options)
        prompts = locked_prompts(self.root, None, settings)
        contract = Contract(
            name="main",
            task="Do it",
            settings=settings,
            prompts=prompts,
            created_at=self.clock.now(),
            four_rules=four_rules,
        )
        with start.creating(Place.around(self.root), self.clock, contract) as loop:
            start.bind(loop, RUNNER, fresh=True)
        self.reopen()
        self.go_on()

    def restart(self):
        """As a new process would, which knows only what is on disk."""
        self.reopen()
        start.bind(self.loop, RUNNER)
        return self.go_on()

    def reopen(self):
        self.loop = Loop(Place.around(self.root), "main", self.clock)
        self.engine = Engine(self.loop, self.told.append, marks_agent=self.marked)

    def go_on(self):
        self.work = self.engine.next_work()
        return self.work

    def pause(self):
        self.loop.record(Paused(cause="owner", why="Paused by the owner."))
        self.go_on()

    def resume(self):
        control.resume(self.loop)
        return self.go_on()

    def agent(self, script):
        self.sh(f"export GIT_COMMITTER_NAME='{AGENT_NAME}'\n{script}" if self.marked else script)

    def wait_out_a_limit(self, meanwhile):
        """The turn is cut off by a usage limit, and `meanwhile` runs while the loop waits."""
        self.engine.end_turn(Turn(outage=Outage(kind="usage_limit", message="Limit reached")))
        self.clock.meanwhile = meanwhile
        return self.go_on()

    def end_turn(self, summary="Work", *, claim=False, declares=""):
        status = "COMPLETE" if claim else "IN_PROGRESS"
        message = block(status, summary, test_changes=declares)
        self.engine.end_turn(Turn(message, Spend(tokens=TOKENS_A_TURN)))

    def attempt(self, edits=":", summary="Work", **report):
        """One turn of the agent, given as a script or as files. Returns the iteration, if it came to a verdict."""
        assert self.work, self.state.why
        turns = self.state.turns
        self.agent(edits) if isinstance(edits, str) else self.write(edits)
        self.end_turn(summary, **report)
        self.go_on()
        return self.state.worker.last if self.state.turns > turns else None

    def keeps(self, edits, summary="Work", **options):
        iteration = self.attempt(edits, summary, **options)
        assert iteration, self.state.why
        assert iteration.outcome == "kept", iteration.refusal
        assert self.sh("git rev-parse HEAD") == iteration.commit
        return iteration

    def refuses(self, edits, reason, summary="Work", **report):
        """Also holds that nothing of the attempt is left in history or on disk."""
        before = self.sh("git rev-parse HEAD; git diff HEAD")
        iteration = self.attempt(edits, summary, **report)
        assert iteration, self.state.why
        assert iteration.outcome == "set_aside"
        assert reason in iteration.refusal.reason
        assert self.sh("git rev-parse HEAD; git diff HEAD") == before
        assert self.sh(f"git rev-parse refs/perpetuum/main/attempts/{iteration.label}^{{tree}}") == iteration.tree
        return iteration

    @property
    def state(self):
        return self.loop.state

    @property
    def brief(self):
        return self.work.brief

    def verdicts(self):
        return [entry.event.iteration for entry in self.loop.entries() if isinstance(entry.event, Concluded)]


@pytest.fixture
def shop(repo, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    # The plugins of our own suite would only slow down the project's pytest.
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:hypothesispytest -p no:timeout")
    return Workshop(repo.root)
