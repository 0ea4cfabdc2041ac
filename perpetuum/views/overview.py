"""The read model's present tense: where a loop stands, at a cost that does not grow with its iterations."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from perpetuum.core import roster
from perpetuum.core.contract import Contract, Settings
from perpetuum.core.errors import PerpetuumError
from perpetuum.core.events import Event
from perpetuum.core.phases import Phase
from perpetuum.core.questions import since_answered
from perpetuum.core.state import State
from perpetuum.core.text import count_of
from perpetuum.core.transitions import apply_all, elapsed
from perpetuum.core.turn import Spend
from perpetuum.core.work import Question
from perpetuum.hosts.table import command_prefix
from perpetuum.liveness import checkout_gone, how_to_go_on, process_lives, still_holds_checkout, why_dead
from perpetuum.ratchet.repository import still_uncommitted
from perpetuum.ratchet.snapshot import Snapshotter
from perpetuum.steering import lessons
from perpetuum.steering.fates import GONE, UNTOUCHED, fates_of
from perpetuum.steering.rewrites import consequences
from perpetuum.steering.sync import problems
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.files import listing
from perpetuum.system.installation import shell_program
from perpetuum.views import outbox, words
from perpetuum.views.censor import Censor
from perpetuum.views.crew import Crew, at_work_on
from perpetuum.views.diffs import classified
from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.words import Commands

BYTES_PER_ITERATION = 12_000
"""A generous measure of the journal."""
REWRITTEN = "Since it ended, its commits were rewritten, and none has the files that were verified."


@dataclass(frozen=True)
class Need:
    """Something that only the owner can do."""

    kind: Literal["question", "consent", "stopped", "damage", "file", "notice", "ungated", "fleet"]
    text: str
    command: str = ""
    spread: tuple[str, ...] = ()
    """The text over several lines, for a view that has room: a question, then its diff."""


class Overview:
    """One reading of a loop. It never fails on a damaged one: `damage` says what is wrong."""

    def __init__(
        self,
        loop: Loop,
        *,
        prefix: str = "",
        home: Place | None = None,
        from_driver: bool = False,
        read_files: bool = True,
        ask_git: bool = True,
        damage: str = "",
    ) -> None:
        """`prefix`: how the reader starts a command, if not as at the loop's driver.

        `home`: a checkout of the repository, for a reader in a shell in any folder. Each command then leads there.
        `from_driver`: the caller drives the loop, so it lives. `read_files`: look for faults in the owner's files.
        `ask_git`: without it, the branch may have changed unseen, so the label says nothing of being verified.
        `damage`: what the caller has found wrong already.
        """
        self.loop, self.name, self.now = loop, loop.name, loop.clock.now()
        self._prefix, self._from_driver, self._read_files = prefix, from_driver, read_files
        self._home, self._ask_git = home, ask_git
        self.damage = damage
        self.state = State()
        self.contract = Contract(name=loop.name, task="", settings=Settings(), created_at=self.now)
        try:
            if not damage:
                self.state = loop.state
                self.contract = loop.contract
        except (PerpetuumError, OSError) as error:
            self.damage = str(error)
        self.settings = self.contract.settings
        self.censor = Censor(self.settings)
        self.fates, self.unrecorded = UNTOUCHED, list[Event]()
        """What the owner has done to the loop's commits, and what the journal has yet to take in of that."""
        with suppress(PerpetuumError, OSError):
            state = self.state
            is_held = state.worker.ownership.with_agent and (from_driver or process_lives(state.driver))
            self.fates = UNTOUCHED if self.damage or not ask_git else fates_of(loop, state, is_held=is_held)
            self.unrecorded = consequences(state, self.fates)
            self.state = apply_all(state, self.unrecorded, state.active_at or self.now)
        if self.fates.is_rewritten and self.state.verified:
            self.state = self.state.model_copy(
                update={"verified": False, "assurance": None, "unverified_because": REWRITTEN}
            )

    def history(self, last_bytes: int | None = None) -> Timeline:
        """Its cost does grow with the iterations, unless `last_bytes` bounds it."""
        try:
            history = Timeline.of(self.loop, last_bytes)
        except (PerpetuumError, OSError):
            if not self.damage:
                raise
            return Timeline()
        history.turns = [self.as_it_stands(logged, history) for logged in history.turns]
        return history

    def as_it_stands(self, logged: LoggedTurn, history: Timeline) -> LoggedTurn:
        """With the commit that holds it today."""
        iteration = logged.iteration
        if not iteration.commit or not (logged.worker or iteration.number in self.fates.now):
            return logged
        commit = self.fates.now.get(iteration.number, history.landed.get(iteration.number))
        if commit:
            return replace(logged, iteration=iteration.model_copy(update={"commit": commit}))
        if commit == GONE:
            return replace(logged, fate="gone")
        if iteration.assignment.unit in self._done_items:
            return replace(logged, handed_over=True)
        return replace(logged, fate="unlanded")

    @cached_property
    def _done_items(self) -> set[str]:
        """One may be done without landing, as a pull request."""
        return {unit.id for unit in self.state.plan.units if unit.status == "done" and self.settings.pr}

    @cached_property
    def crew(self) -> Crew:
        return Crew(self.loop, self.state, self.settings, self.now, self.active or self.pausing)

    def recent(self, most: int) -> list[LoggedTurn]:
        if most <= 0 or not self.state.turns:
            return []
        latest = [LoggedTurn(last, last.started_at, Spend())] if (last := self.state.worker.last) else []
        # A long wait can push every verdict out of the journal's end.
        return self.history(most * BYTES_PER_ITERATION).turns[-most:] or latest

    @cached_property
    def folder(self) -> Path:
        """Where a command for this loop is best typed: in its checkout, unless that is gone or is the loop's own."""
        if self._home and (self.damage or self.settings.worktree or not self.loop.place.root.is_dir()):
            return self._home.root
        return self.loop.place.root

    def advice(self, text: str) -> str:
        """One of our own sentences, with the commands in it as this reader has to type them."""
        return words.git_within(self.quoting(text), self.git) if self._home else text

    def quoting(self, text: str) -> str:
        """The same where an agent may have written a part. What that says of git is no advice, and stays as it is."""
        return self.commands.within(text) if self._home else text

    @cached_property
    def git(self) -> str:
        """What leads this reader to the loop's repository."""
        if not (self._home or self.settings.worktree):
            return "git"
        is_lost = self._home and (self.damage or not self.loop.place.root.is_dir())
        return f"git -C {shlex.quote(str(self.folder if is_lost else self.loop.place.root))}"

    @cached_property
    def commands(self) -> Commands:
        if self._home:
            return Commands(f"cd {shlex.quote(str(self.folder))} && {shell_program()} ", self.name)
        several = any(folder.name != self.name and folder.is_dir() for folder in self.loop.folder.parent.glob("*"))
        name = self.name if several or self.settings.worktree else None
        return Commands(self._prefix or command_prefix(self.state.driver), name)

    @cached_property
    def dead(self) -> str | None:
        """Why nothing drives a loop that the journal shows at work."""
        if self.damage or self._from_driver or not self.state.active:
            return None
        return why_dead(self.loop, self.state)

    @cached_property
    def pausing(self) -> bool:
        """The checkout is not yet the owner's."""
        asked = self.state.pause_cause in ("owner", "flag") and not self.damage
        return asked and still_holds_checkout(self.loop, self.state)

    @cached_property
    def ungated(self) -> list[str]:
        """The agent's changes that an ending or a pause has left in the checkout."""
        worker = self.state.worker
        left = self.state.phase == "ended" or (self.state.phase == "paused" and worker.ownership.with_owner)
        if not left or self.damage or not self._ask_git or worker.position is None:
            return []
        tree = worker.released_tree or Snapshotter.latest(self.loop.folder / "ratchet")
        with suppress(PerpetuumError):
            if tree and tree != worker.position.tree:
                return still_uncommitted(self.loop.place.root, worker.position.tree, tree)
        return []

    @property
    def phase(self) -> Phase:
        return "paused" if self.dead or (self.damage and self.state.active) else self.state.phase

    @property
    def active(self) -> bool:
        return self.phase in ("running", "waiting")

    @property
    def why(self) -> str:
        why = self.advice(self.damage or self.dead or since_answered(self.state))
        return f"{why} {self._checkout_gone}".strip()

    @cached_property
    def _checkout_gone(self) -> str:
        return "" if self.damage or self.active or self.state.reason == "completed" else checkout_gone(self.loop)

    @cached_property
    def go_on(self) -> str | None:
        if self.active or self.damage or self._checkout_gone:
            return None
        command = how_to_go_on(self.loop, self.state)
        if self._home:
            return command and self.advice(command)
        in_shell = command is not None and command.startswith(Commands.prefix)
        return command.replace(Commands.prefix, self._prefix, 1) if command and in_shell and self._prefix else command

    @property
    def label(self) -> str:
        """The state in a word or two."""
        if self.damage:
            return "damaged"
        if self.dead:
            return "paused (dead)"
        if self.pausing:
            return "pausing"
        if self.state.verified and not self._ask_git:
            return "completed"
        if self.state.reason == "completed":
            return "completed, verified" if self.state.verified else "completed, unverified"
        return f"ended: {self.state.reason}" if self.state.reason else self.phase

    @property
    def mood(self) -> Literal["good", "busy", "idle", "bad"]:
        if self.damage or self.dead or self.state.reason in ("error", "stalled", "blocked"):
            return "bad"
        if self.state.reason in ("completed", "plateau"):
            return "good"
        return "busy" if self.phase == "running" else "idle"

    @property
    def activity(self) -> str:
        """What is going on now, or why nothing is."""
        turn, wait = self.state.worker.turn, self.state.wait
        if not self.active:
            return self.why or "It has not started."
        if self.phase == "waiting" and wait:
            return words.waiting_for(wait, self.now)
        return ((turn is None and self.crew.summary) or at_work_on(self.loop, turn, self.now)) + self._stand_in

    @property
    def _stand_in(self) -> str:
        absent, driver = self.state.absent, self.state.driver
        if not (absent and driver and self.settings.fallback):
            return ""
        players = roster.for_turn(self.settings, driver.host)
        first, at_work = players[0], roster.up_next(players, absent, self.now)
        if at_work == first:
            return ""
        return f", on {at_work.name}: {words.absence(first.name, absent[first.name], self.now)}"

    @property
    def sentence(self) -> str:
        """The activity, to stand alone."""
        return f"{self.activity[0].upper()}{self.activity[1:].rstrip('.')}." if self.active else self.activity

    @property
    def elapsed(self) -> timedelta:
        return self.state.elapsed if self.dead or self.damage else elapsed(self.state, self.now)

    @property
    def waiting_until(self) -> datetime | None:
        return self.state.wait.until if self.state.wait and self.phase == "waiting" else None

    @property
    def branch(self) -> str:
        return self.state.worker.position.branch.removeprefix("refs/heads/") if self.state.worker.position else ""

    @property
    def task(self) -> str:
        return self.censor.line(self.contract.task, 300)

    @property
    def next(self) -> str:
        return self.state.worker.last.next if self.state.worker.last and self.state.reason != "completed" else ""

    @property
    def progress(self) -> str:
        state, limit = self.state, self.settings.max_iterations
        count = f"{state.iterations:,} of {limit:,} iterations" if limit else count_of(state.iterations, "iteration")
        cycles = f", {count_of(state.cycles, 'cycle')}" if self.settings.triggered else ""
        return f"{count}, {self.kept}, {state.rejected:,} set aside{cycles}"

    @property
    def kept(self) -> str:
        gone = len(self.fates.gone)
        return f"{self.state.kept:,} kept" + (f" ({gone:,} of them gone since)" if gone else "")

    @property
    def tests(self) -> str:
        """A start and an end are only compared if the same commands measured both."""
        first, now = self.state.first_measured, self.state.worker.measured
        is_alike = first and [each.command for each in first.checks] == [each.command for each in now.checks]
        return words.passing(first.tests if first and is_alike else None, now.tests)

    @property
    def metric(self) -> str:
        first, best = self.state.first_measured, self.state.worker.measured.metric
        if best is None or not (self.damage or self.settings.metric):
            return ""
        if first and first.metric is None and self.state.worker.measured_is_stale:
            return "no figure since the command was changed"
        if self.damage:  # Only the contract says which way is better.
            return words.figure(best)
        start = f"{words.figure(first.metric)} → " if first and first.metric not in (None, best) else ""
        target = "" if self.settings.target is None else f", target {words.figure(self.settings.target)}"
        return f"{start}{words.figure(best)} ({'lower' if self.settings.minimize else 'higher'} is better{target})"

    @property
    def plan(self) -> str:
        units = self.state.plan.units
        return f"{sum(unit.status == 'done' for unit in units)} of {len(units)} done" if units else ""

    @property
    def pulls(self) -> str:
        """The open ones first. Only the first is spelled out."""
        pulls = sorted(self.state.pulls.items(), key=lambda pair: pair[1].state != "open")
        named = (
            f"{item} {f'#{pull.number}' if at else pull.url} ({pull.state})".removesuffix(" (open)").strip()
            for at, (item, pull) in enumerate(pulls)
        )
        return ", ".join(named)

    @property
    def learned(self) -> str:
        if self.damage or not self._read_files:
            return ""
        found, path = lessons.readable(self.loop.place), lessons.path_of(self.loop.place)
        return f"{count_of(len(found), 'lesson')}, which you may edit: {path}" if found else ""

    @property
    def spend(self) -> str:
        spend, settings = self.state.spend, self.settings
        parts = [words.span(self.elapsed) + (f" of {words.span(settings.max_time)}" if settings.max_time else "")]
        if spend.tokens is not None:
            parts.append(f"{spend.tokens:,}{f' of {settings.max_tokens:,}' if settings.max_tokens else ''} tokens")
        if spend.cost_usd is not None:
            parts.append(f"${spend.cost_usd:,.2f}" + (f" of ${settings.max_cost:,.2f}" if settings.max_cost else ""))
        return ", ".join(parts)

    @property
    def shown(self) -> str:
        """What stands behind the ending, or behind the last cycle's."""
        state = self.state
        concluded = state.reason == "completed" or (self.settings.triggered and state.cycle is None)
        return "; ".join(state.assurance.shown) if state.assurance and concluded else ""

    @property
    def unverified_because(self) -> str:
        state = self.state
        if state.reason == "completed" and not state.verified:
            return self.advice(state.unverified_because or state.why)
        return self.advice(state.unverified_because)

    @property
    def unchecked(self) -> str:
        if not (self.state.verified and (later := self.fates.later)):
            return ""
        return f"That was at {self.fates.left_at[:7]}, and says nothing of {count_of(later, 'later commit')}."

    @property
    def weakened(self) -> tuple[str, ...]:
        return self.state.assurance.weakened if self.state.assurance else ()

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The figures that this loop has, each with its heading."""
        checks = self.state.worker.measured.checks
        red = ", ".join(check.command for check in checks if not check.green)
        green = "all passed before this pause" if self.state.pause_cause == "obstacle" else "all pass"
        if self.fates.is_rewritten:
            green = "all passed before the branch was rewritten"
        elif self.unchecked:
            green = f"all passed. {self.unchecked}"
        facts = {
            "Progress": self.progress,
            "Tests": self.tests and f"{self.tests} pass",
            "Checks": f"failing: {red}" if red else green if checks else "",
            "Shown": self.shown,
            "Lacking": self.advice(self.state.unverified_because),
            "Metric": self.metric,
            "Plan": self.plan,
            "Pulls": self.pulls,
            "Learned": self.learned,
            "Spend": self.spend,
        }
        return [(heading, self.censor.line(text, 600)) for heading, text in facts.items() if text]

    @cached_property
    def needs(self) -> list[Need]:
        if self.damage:
            return [Need("damage", self.damage)]
        needs = []
        if self.state.open_questions and self._checkout_gone:  # An answer alone will not move it.
            needs.append(Need("stopped", self._checkout_gone))
        if self.go_on and self.state.reason not in ("cancelled", "plateau"):
            needs.append(Need("stopped", self.activity, self.go_on))
        needs += [Need("fleet", each.trouble, each.command) for each in self.crew.fleet_troubles]
        unsent = self.settings.hands_over_items and self.state.finished_items
        if self.state.reason and (unsent or self.state.owes_pull_request(self.settings)):
            needs.append(Need("stopped", "Finished work has not been handed over yet.", self.commands("pr")))
        if self.ungated:
            text = f"Changes that have not passed the gate are still in the checkout: {listing(self.ungated, 20)}."
            needs.append(Need("ungated", text, f"{self.git} status"))
        if (intent := self.state.worker.intent) and intent.outcome == "set_aside" and not self.active:
            text = f"Iteration {intent.label} was cut off while it was being set aside. It {words.taken_back(intent)}"
            needs.append(Need("ungated", text, self.commands(f"restore {intent.label}")))
        for drop in () if self.active or self.pausing else self.state.drops:
            command = self.commands(shlex.join(filter(None, ["drop", str(drop.iteration), drop.reason])))
            needs.append(Need("ungated", f"The loop stopped before iteration {drop.iteration} was dropped.", command))
        if damaged := self.state.damaged_lines:
            text = f"{count_of(damaged, 'line')} of the journal could not be read, so the counts may be low."
            needs.append(Need("damage", text, self.commands("log")))
        if self._read_files:
            needs += [Need("file", self.advice(problem)) for problem in problems(self.loop)]
        if failure := outbox.failure(self.loop):
            needs.append(Need("notice", failure, self.commands("config")))
        others = (replace(each, text=self.censor.line(each.text, 1500)) for each in needs)
        return [*map(self._asking, self.state.open_questions), *others]

    def _asking(self, question: Question) -> Need:
        asked = words.asked(question.model_copy(update={"options": self.quoting(question.options)}), git=self.git)
        text = self.censor.line(f"{question.id} {asked}", words.room_for(question))
        kind: Literal["consent", "question"] = "consent" if question.action else "question"
        return Need(kind, text, self.commands.answer(question), self._spread(question))

    def _spread(self, question: Question) -> tuple[str, ...]:
        if question.change is None:
            return ()
        lines = (line for line in classified(self.censor(question.change.diff)) if line.kind != "hunk")
        diff = (
            line.text.removeprefix("+++ b/") if line.kind == "meta" else line.text
            for line in lines
            if not (line.kind == "meta" and line.text.startswith("--- "))
        )
        asked = self.censor.line(f"{question.id} {words.asked(question, with_diff=False, git=self.git)}", 1500)
        return asked, *(line for line in diff if line.strip())
