"""Plays a mode against the real transitions, decisions and prompts, with no process and no repository."""

import json
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.core import events as on
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.decide import decide
from perpetuum.core.phases import Cycle, Driver
from perpetuum.core.plan import new_units
from perpetuum.core.position import Position
from perpetuum.core.questions import ask
from perpetuum.core.state import State
from perpetuum.core.status_block import read_report
from perpetuum.core.transitions import apply_all
from perpetuum.core.work import Assignment, CheckResult, Iteration, Measurements
from perpetuum.engine.briefs import compose
from perpetuum.modes.table import mode_named
from perpetuum.recipes.library import locked_prompts

NOW = datetime(2030, 1, 1, tzinfo=UTC)
RUNNER = Driver(kind="runner", host="command")


def question_block(text):
    return f"---PERPETUUM_STATUS---\nSTATUS: BLOCKED\nQUESTION: {text}\n---END_PERPETUUM_STATUS---"


class Table:
    def __init__(self, mode, **options):
        settings = Settings(mode=mode, **options)
        prompts = locked_prompts(Path(__file__).parent, None, settings)
        self.contract = Contract(name="t", task="The task", settings=settings, prompts=prompts, created_at=NOW)
        self.mode, self.state, self.trees, self.brief = mode_named(mode), State(), 0, ""
        self.record(on.Bound(driver=RUNNER), on.Held(position=self._new_position()))
        self.checks(green=True)
        if settings.triggered:
            self.new_cycle()

    def record(self, *events):
        self.state = apply_all(self.state, events, NOW)

    def next(self):
        """The next decision. An ending is recorded, and an assignment's brief is written."""
        self.record(*self.mode.prepare(self.contract, self.state))
        assert not self.mode.prepare(self.contract, self.state), "prepare has to settle in one call"
        decision = decide(self.contract.settings, self.state, self.mode.choose(self.contract, self.state), NOW)
        if isinstance(decision, Assignment):
            self.brief = compose(self.contract, self.state, decision, first=True)
        elif isinstance(decision, on.Event):
            self.record(decision)
        return decision

    def turn(self, prompt, message="", *, unit=None, change=False, meanwhile=(), **results):
        """One turn, which has to be of this prompt and unit."""
        assignment = self.next()
        assert getattr(assignment, "prompt", None) == prompt, assignment
        assert unit in (None, assignment.unit), assignment
        message = message if isinstance(message, str) else json.dumps(message)
        position = self._new_position() if change else self.state.worker.position
        number = self.state.iterations + (assignment.role == "worker")
        results = {"outcome": "kept" if change else "unchanged", "commit": position.head if change else None} | results
        iteration = Iteration(
            number=number, label=str(number), assignment=assignment, started_at=NOW, tree=position.tree, **results
        )
        self.record(*meanwhile, on.Concluded(iteration=iteration, position=position))
        self.state = self.state.model_copy(update={"mail": ()})
        if question := read_report(message).question:
            self.record(*ask(self.state, question, unit=None if iteration.confirmed else assignment.unit))
        self.record(*self.mode.review(self.contract, self.state, iteration, message))

    def checks(self, *, green):
        results = tuple(CheckResult(command=command, green=green) for command in self.contract.settings.check)
        self.record(on.Measured(standing=Measurements(checks=results)))

    def add(self, *items):
        self.record(on.Planned(units=new_units(self.state.plan, items)))

    def skipping(self, key):
        return on.Planned(units=(self.unit(key).model_copy(update={"status": "skipped"}),))

    def answer(self, text):
        self.record(on.Answered(id=self.state.open_questions[0].id, text=text))
        self.revive()

    def revive(self):
        self.record(on.Bound(driver=RUNNER))

    def owner_edits(self):
        self.record(on.Held(position=self._new_position()))

    def new_cycle(self):
        self.record(on.CycleStarted(cycle=Cycle(trigger="every"), mark=""))

    def unit(self, key):
        return next(unit for unit in self.state.plan.units if unit.id == key)

    @property
    def statuses(self):
        return {unit.id: unit.status for unit in self.state.plan.units}

    def _new_position(self):
        self.trees += 1
        name = f"{self.trees:012x}"
        return Position(branch="refs/heads/main", head=name, tree=name, staged=name)
