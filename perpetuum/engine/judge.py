"""Asks a fresh, read-only agent for the gate, within the loop's limits and on its account."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from perpetuum.core import roster
from perpetuum.core.choices import in_full
from perpetuum.core.decide import budget_spent, out_of_time
from perpetuum.core.errors import Interrupted, Obstacle
from perpetuum.core.events import Ended, Spent
from perpetuum.core.prompts import render
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.turn import Turn
from perpetuum.core.waits import Deferred
from perpetuum.core.work import Assignment
from perpetuum.engine import instructions, item_texts
from perpetuum.engine.notices import notice
from perpetuum.engine.standing_in import call_one_of
from perpetuum.gate.base import Opinion
from perpetuum.hosts.table import agent_of
from perpetuum.modes import queue
from perpetuum.store import bodies
from perpetuum.store.loop import Loop
from perpetuum.system.files import write_atomically

if TYPE_CHECKING:
    from perpetuum.modes.answers import JudgeAnswer

TRIES = 3
REASON_BYTES = 2000
EVENT_BYTES = 8000
ITEM_BYTES = 70_000
"""Enough for the longest issue that GitHub takes."""
SCHEMA = {
    "type": "object",
    "properties": {
        "verdict": {"type": "string", "enum": ["accept", "reject", "escalate"]},
        "reason": {"type": "string"},
        "options": {"type": "string", "description": "With escalate: the owner's choices. Otherwise empty."},
        "recommendation": {"type": "string", "description": "With escalate: your choice. Otherwise empty."},
        "approve_test_changes": {"type": "boolean", "description": "Only if the brief shows declared changes."},
        "keep_change": {"type": "boolean", "description": "On rejecting a claim with a change. Otherwise true."},
    },
    "required": ["verdict", "reason"],
    "additionalProperties": False,
}


class NoAnswer(Exception):
    pass


class Misread(NoAnswer):
    def __init__(self, message: str, problem: str) -> None:
        super().__init__(f"it answered: {one_line(message, 100) or 'nothing'}")
        self.problem = problem


class AgentJudge:
    def __init__(self, loop: Loop, evidence: Path, stop: Callable[[], bool]) -> None:
        self._loop, self._evidence, self._stop = loop, evidence, stop
        self._host = loop.state.driver.host if loop.state.driver else ""

    def ask(self, prompt: str, facts: Mapping[str, object], tidy: Callable[[], None]) -> Opinion:
        from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

        write_atomically(brief := self._evidence / prompt / "brief.md", text := self._brief(prompt, facts))

        def call() -> "JudgeAnswer":
            try:
                return self._call(brief, tidy)
            except Misread as misread:
                write_atomically(brief, f"{text}\n\n{notice(self._loop, 'judge_again', problem=misread.problem)}")
                raise

        retrying = Retrying(stop=stop_after_attempt(TRIES), retry=retry_if_exception_type(NoAnswer), reraise=True)
        try:
            answer = retrying(call)
        except NoAnswer as failure:
            raise Obstacle(
                f"The judge gave no verdict in {TRIES} tries ({failure}), so the attempt is held, uncommitted. "
                "Resuming asks it again; `perpetuum config judge never` goes on without it."
            ) from None
        gaps = "".join(f"\n- {gap}" for gap in answer.gaps) if isinstance(answer.gaps, list) else ""
        reason = clip(redact(printable(answer.reason + gaps)), REASON_BYTES)
        write_atomically(self._evidence / f"{prompt}.txt", f"{answer.verdict}: {reason}\n")
        approves = answer.approve_test_changes is True
        return Opinion(answer.verdict, reason, answer.question, answer.choices, approves, answer.keep_change)

    def _brief(self, prompt: str, facts: Mapping[str, object]) -> str:
        loop, state = self._loop, self._loop.state
        assignment = state.worker.turn.assignment if state.worker.turn else Assignment()
        quoted = self._item_texts(assignment, self._evidence / prompt / "items.md")
        return render(
            loop.contract.prompts,
            prompt,
            loop=loop.name,
            task=loop.contract.task,
            goal=quoted if quoted and assignment.unit else assignment.goal,
            items="" if assignment.unit else quoted,
            event=loop.event_text(EVENT_BYTES),
            directions=state.directions,
            answers=[f"{each.text} {in_full(each)}" for each in state.questions if each.answer is not None][-10:],
            instructions=instructions.stored(loop),
            done=state.done,
            gaps=queue.gaps_of(state, assignment),
            failed=state.worker.failed_angles,
            **facts,
        )

    def _item_texts(self, assignment: Assignment, path: Path) -> str:
        def save(text: str) -> str:
            write_atomically(path, text)
            return str(path)

        loop = self._loop
        units = item_texts.concerned(loop.settings.mode, loop.state.plan.units, assignment)
        read = partial(bodies.read, loop.folder)
        return item_texts.quotation(loop.contract.prompts, units, read, save, ITEM_BYTES) if units else ""

    def _too_late(self) -> Ended | None:
        """A session's last turn always ends after --max-time, and still gets its verdict."""
        loop = self._loop
        return None if loop.state.in_session else out_of_time(loop.settings, loop.state, loop.clock.now())

    def _call(self, brief: Path, tidy: Callable[[], None]) -> "JudgeAnswer":
        from perpetuum.modes import answers

        loop, settings = self._loop, self._loop.settings
        if ending := budget_spent(settings, loop.state) or self._too_late():
            raise Deferred(ending)

        def undo_its_writing(judge: roster.Player, turn: Turn) -> None:
            """That is not the worker's, and the next try must not see it."""
            if turn.wrote_unasked or not agent_of(settings, judge.host).can_be_read_only:
                tidy()

        turn = call_one_of(
            loop,
            roster.for_verdict(settings, self._host),
            "judge",
            brief,
            schema=SCHEMA,
            after_call=undo_its_writing,
            stop=lambda: self._stop() or bool(self._too_late()),
        )
        loop.record(Spent(spend=turn.spend))
        if self._stop():
            raise Interrupted
        if turn.structured is None and (ending := self._too_late()):
            raise Deferred(ending)
        if turn.outage and not turn.outage.crash:
            raise Deferred(turn.outage)
        if turn.outage or turn.cut_off:
            raise NoAnswer(one_line(turn.outage.message if turn.outage else turn.cut_off or ""))
        try:
            return answers.read(answers.JudgeAnswer, turn.message, turn.structured)
        except answers.Unusable as why:
            raise Misread(turn.message, str(why)) from None
