"""Loops with a past, made by recording events over real commits."""

import io
import json
import os
import shlex
import subprocess
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta

from perpetuum.cli.context import Context
from perpetuum.cli.main import execute
from perpetuum.core import events as on
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.phases import Driver, Wait
from perpetuum.core.turn import Spend
from perpetuum.core.work import Assignment, CheckResult, Iteration, Measurements, OpenTurn, Question, Refusal, Unit
from perpetuum.engine.control import configure
from perpetuum.execution.process import started_at
from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import keep
from perpetuum.ratchet.handover import baseline
from perpetuum.ratchet.repository import commit_all, init_repository
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.installation import shell_program
from perpetuum.views.overview import Overview

HOSTILE = "<script>window.hit=1</script> [bold]x[/bold] [/] **b** `c` | {{ 7*7 }} \x1b[31mred\x1b]0;t\x07 日本語"
KEY = "sk-" + "a1b2" * 8
NOTIFY_TOKEN = "T0pSecr3tT0ken99"
NOTIFY = f"nowhere://team/{NOTIFY_TOKEN}"
CLAUDE = Driver(kind="session", host="claude", session="s1")
SHOWN = "<script>window.hit=1</script> [bold]x[/bold] [/] **b** `c` | {{ 7*7 }} red 日本語"
"""HOSTILE, as every view has to show it."""


class Clock:
    def __init__(self):
        self.time = datetime(2026, 3, 2, 13, 0, tzinfo=UTC)
        self.on_sleep = lambda: None

    def now(self):
        return self.time

    def sleep(self, seconds, wake):
        self.time += timedelta(seconds=seconds)
        self.on_sleep()


class Story:
    def __init__(self, root, name, task="Write a CSV parser that passes the tests", clock=None, **settings):
        if not root.exists():
            init_repository(root)
            (root / "parser.py").write_text("def parse(text):\n    return []\n")
            commit_all(root, "Start")
        self.root, self.clock, self.place = root, clock or Clock(), Place.around(root)
        self.loop = Loop(self.place, name, self.clock)
        settings = Settings(**{"check": ("pytest -q",), "max_iterations": 50, **settings})
        contract = Contract(
            name=name, task=task, settings=settings, git_dir=self.place.relative_git_dir, created_at=self.clock.now()
        )
        self.loop.write_contract(contract)
        self.checkout = Checkout(root, self.place.git_dir, self.loop.folder / "ratchet", name)
        driver = Driver(kind="runner", host="claude", pid=os.getpid(), pid_started=started_at(os.getpid()))
        self.loop.record(
            on.Bound(driver=driver),
            on.Held(position=baseline(self.checkout)),
            on.Measured(standing=self.standing(41, 900.0 if settings.metric else None)),
        )

    @property
    def view(self):
        return Overview(self.loop)

    def standing(self, passed, metric=None):
        check = CheckResult(command="pytest -q", green=passed == 52, passed=passed, total=52)
        return Measurements(checks=(check,), metric=metric)

    def say(self, *arguments, session=None):
        """The output of a command, which has to succeed."""
        status, output = self.call(*arguments, session=session)
        assert status == 0, output
        return output

    def call(self, *arguments, session=None):
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
            status = execute(arguments, Context(self.root, self.clock, session))
        return status, output.getvalue()

    def typed(self, words):
        """A command as a report has to give it."""
        return f"cd {shlex.quote(str(self.root))} && {shell_program()} {words} --name {self.loop.name}"

    def json(self, *arguments):
        return json.loads(self.say(*arguments, "--json"))

    def passes(self, **duration):
        self.clock.time += timedelta(**duration)

    def begin(self):
        label = str(self.loop.state.iterations + 1)
        self.loop.record(
            on.TurnStarted(turn=OpenTurn(assignment=Assignment(), label=label, started_at=self.clock.now()))
        )
        self.loop.evidence(label).mkdir(parents=True, exist_ok=True)
        (self.loop.evidence(label) / "brief.md").write_text(f"The brief of iteration {label}\n")
        return label

    def iterate(self, summary, outcome="kept", *, passed=None, metric=None, why=None, line=None, minutes=4, **more):
        loop, started, before = self.loop, self.clock.now(), self.loop.state.worker.measured
        label, position, commit = self.begin(), loop.state.worker.position, None
        (loop.evidence(label) / "message.md").write_text(f"I did this: {summary}\n")
        (loop.evidence(label) / "check-1.log").write_text(f"{why or 'all is well'}\n")
        if outcome != "unchanged":
            with (self.root / "parser.py").open("a") as file:
                file.write(f"{line or f'step_{label} = True'}\n")
        attempt = collect(self.checkout, position, label)
        if outcome == "kept":
            kept = keep(self.checkout, attempt, f"Step {label}", timeout=30)
            position, commit = kept.position, kept.commit
        elif outcome == "set_aside":
            set_aside(self.checkout, attempt, label)
        self.passes(minutes=minutes)
        standing = self.standing(passed or before.tests[0], before.metric if metric is None else metric)
        iteration = Iteration(
            number=int(label),
            label=label,
            started_at=started,
            outcome=outcome,
            tree=attempt.tree,
            files=tuple(change.path for change in attempt.changes),
            summary=summary,
            refusal=Refusal(step="checks", reason=why, detail=why) if why else None,
            tests_before=before.tests,
            tests=standing.tests,
            metric=metric,
            commit=commit,
            **more,
        )
        loop.record(
            on.Spent(spend=Spend(tokens=10_000 * minutes, cost_usd=minutes / 16)),
            on.Intended(iteration=iteration, position=position, standing=standing),
            on.Concluded(iteration=iteration, position=position),
        )
        return iteration

    def note_trial(self, metric, *, kept, **more):
        """An iteration that is only in the journal, without the time that git would take."""
        state, started = self.loop.state, self.clock.now()
        self.passes(minutes=3)
        number, position = state.iterations + 1, state.worker.position
        iteration = Iteration(
            number=number,
            label=str(number),
            started_at=started,
            outcome="kept" if kept else "set_aside",
            tree=position.tree,
            summary=f"Trial {number}",
            refusal=None if kept else Refusal(step="metric", reason="it is no better"),
            metric=metric,
            **more,
        )
        self.loop.record(
            on.Intended(iteration=iteration, position=position, standing=self.standing(41, metric)),
            on.Concluded(iteration=iteration, position=position),
        )

    def configure(self, **changes):
        configure(
            self.loop, self.loop.contract.model_copy(update={"settings": self.loop.settings.model_copy(update=changes)})
        )

    def wait(self, why="usage limit: You've hit your session limit", kind="outage", **duration):
        self.loop.record(on.Waited(wait=Wait(kind=kind, why=why, until=self.clock.now() + timedelta(**duration))))

    def ask(self, text, **more):
        self.loop.record(on.Asked(question=Question(id=f"Q{self.loop.state.questions_asked + 1}", text=text, **more)))

    def end(self, reason="max_iterations", why="Reached --max-iterations 50.", verified=False):
        self.loop.record(on.Ended(reason=reason, why=why, verified=verified))

    def die(self):
        with subprocess.Popen(["true"]) as child:
            pass
        self.loop.record(on.Bound(driver=Driver(kind="runner", host="claude", pid=child.pid, pid_started=1.0)))

    def repeat_last(self, times):
        """Many iterations, without the time that git would take."""
        state, entries = self.loop.state, []
        for number in range(state.iterations + 1, state.iterations + 1 + times):
            changes = {"number": number, "label": str(number), "started_at": self.clock.now()}
            self.passes(seconds=30)
            concluded = on.Concluded(
                iteration=state.worker.last.model_copy(update=changes), position=state.worker.position
            )
            entries += [on.Entry(self.clock.now(), each) for each in (on.Spent(spend=Spend(tokens=9)), concluded)]
        self.loop.journal.append(entries)

    def messy(self):
        """A night with a bit of everything, hostile text included."""
        titles = ["Split rows", "Quoted fields", "Stream large files", HOSTILE, "Guess the delimiter", "Excel dialect"]
        statuses = ["done", "done", "active", "pending", "pending", "failed"]
        units = [Unit(id=f"U{n}", title=title, status=statuses[n]) for n, title in enumerate(titles)]
        self.loop.record(on.Planned(units=tuple(units)))
        self.iterate("Parse quoted fields", passed=44, metric=870, decisions="A state machine, not a regex")
        self.iterate("Skip empty rows", "repair", passed=43, why="test_empty_row now fails", minutes=9)
        self.iterate("Skip empty rows again", "set_aside", passed=43, why="test_empty_row now fails")
        self.wait(minutes=95)
        self.passes(minutes=95)
        self.loop.record(on.Woke())
        self.iterate(HOSTILE, passed=46, metric=810, line=f"{HOSTILE} {KEY} {NOTIFY}", decisions=f"{HOSTILE} {NOTIFY}")
        self.iterate("Looked around", "unchanged", claimed=True, doubt="pytest -q fails\n6 failed", minutes=2)
        self.loop.record(on.Paused(cause="owner", why="Paused by the owner."))
        self.passes(minutes=20)
        self.loop.record(on.Resumed())
        self.iterate("Cache the dialect", "set_aside", metric=845, why=f"845 is no better than 810 {HOSTILE}")
        self.iterate("Read in chunks", passed=49, metric=640, minutes=14, next="Handle a byte-order mark")
        self.loop.record(on.Warned(text=".env looks like a secret, so it was not committed."))
        self.ask(f"Should a bare CR end a row? {HOSTILE}", options="A) yes B) no")
        self.ask("May the agent push?", action="git push origin main")
        return self
