"""What a loop says to a risky action or a question of its agent's: let it through, or deny it and ask the owner."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from perpetuum.consent import wording
from perpetuum.consent.actions import Action, permitted
from perpetuum.consent.unseen import unseen
from perpetuum.core.errors import Refused
from perpetuum.core.events import Asked, ConsentUsed, Warned
from perpetuum.core.prompts import render
from perpetuum.core.questions import MOST_OPEN, ask, next_id
from perpetuum.core.text import one_line, same_words
from perpetuum.core.work import Question
from perpetuum.steering.sync import sync
from perpetuum.store.catalog import active_loop
from perpetuum.store.journal import JOURNAL
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from perpetuum.views import relay
from perpetuum.views.publish import publish

TOO_LONG = (
    f"This needs the owner's consent, but it has over {wording.LONGEST_ASKED:,} characters, which is too long to show "
    "them. It is denied, and they were not asked. Split it into shorter commands."
)
QUESTION_MARK = r"\?(?!\w)|[？؟]"


def rule_on(payload: Mapping[str, Any], actions: Sequence[Action], project: Path, folder: Path | None) -> str | None:
    """The reason to deny the call, if there is one. A runner names its worker's private `folder`."""
    loop = _loop(str(payload.get("session_id") or ""), project, folder)
    if loop is None:
        return None
    given = payload.get("tool_input") or {}
    if kind := unseen(payload["tool_name"], given):
        return render(loop.contract.prompts, "denied", kind=kind, ids="")
    with loop.locked():
        denial = _on_actions(loop, actions) if actions else _on_questions(loop, given)
    if loop.unpublished:
        sync(loop.whole)
        lines = publish(loop.whole)
        if folder:
            relay.leave(folder, lines)
    if denial and denial[0] == "too_long":  # The prompts that an older loop has copied would say that it was asked.
        return TOO_LONG
    return render(loop.contract.prompts, "denied", kind=denial[0], ids=", ".join(denial[1])) if denial else None


def runners_loop(folder: Path) -> Loop:
    is_slots = not (folder / JOURNAL).exists() and folder.parent.name == "workers"
    folder, slot = (folder.parents[1], int(folder.name)) if is_slots else (folder, 0)
    common = folder.parents[1]
    return Loop(_main_checkout(common), folder.name, SystemClock()).in_slot(slot)


def _main_checkout(common: Path) -> Place:
    """A submodule's git folder does not lie in its checkout. The host has started us there."""
    for start in filter(None, (os.environ.get("CLAUDE_PROJECT_DIR"), os.curdir)):
        with suppress(Refused):
            if (place := Place.around(Path(start))).git_dir == common:
                return place
    return Place(common.parent, common, common)


def _loop(session: str, project: Path, folder: Path | None) -> Loop | None:
    if folder:
        return runners_loop(folder)
    loop = active_loop(Place.around(project), SystemClock())
    return loop if loop and loop.state.belongs_to(session) and loop.state.guards_agent else None


def _on_actions(loop: Loop, actions: Sequence[Action]) -> tuple[str, list[str]] | None:
    """Consent is used up only when the whole call goes through."""
    if any(action.kind == "control" for action in actions):
        return "control", []
    held = _held(loop, actions)
    if too_long := [command for command in held if len(command) > wording.LONGEST_ASKED]:
        loop.record(Warned(text=f"Denied without asking you, as it is too long to show: {one_line(too_long[0])}"))
        return "too_long", []
    questions = [_question_about(loop, kind, command) for command, kind in held.items()]
    if declined := [each.id for each in questions if each.answer is not None and not each.granted]:
        return "declined", declined
    if waiting := [each.id for each in questions if not each.granted]:
        return "consent", waiting
    loop.record(*(ConsentUsed(id=each.id) for each in questions))
    return None


def _held(loop: Loop, actions: Sequence[Action]) -> dict[str, str]:
    """The commands that no standing permission covers, each with its kind."""
    checkout, patterns, held = loop.place.root.resolve(), loop.settings.permit, {}
    for action in actions:
        command = wording.with_folder(action, checkout / (loop.settings.dir or ""))
        is_covered_here = wording.is_at_home(action, checkout) and permitted(action, patterns)
        if not (is_covered_here or permitted(replace(action, text=command), patterns)):
            held[command] = str(action.kind)
    return held


def _question_about(loop: Loop, kind: str, command: str) -> Question:
    state, text, cut = loop.state, wording.stored(command), wording.as_first_released(command)
    for earlier in reversed(state.questions):
        if not earlier.used and (earlier.action == text or (earlier.action == cut and earlier.answer is not None)):
            return earlier
    question = Question(
        id=next_id(state),
        text=wording.question_about(kind, text),
        action=text,
        unit=state.worker.turn.assignment.unit if state.worker.turn else None,
    )
    if len(state.open_questions) < MOST_OPEN:
        loop.record(Asked(question=question))
    return question


def _on_questions(loop: Loop, given: Mapping[str, Any]) -> tuple[str, list[str]]:
    message = str(given.get("message") or "")
    if message and not re.search(QUESTION_MARK, message):  # As a question, mere news would hold up its item.
        loop.record(Warned(text=one_line(f"The worker says: {message}", 600)))
        return "message", []
    ids = []
    questions: list[Mapping[str, Any]] = [{"question": message}] if message else given.get("questions") or []
    for asked in questions:
        text, state = one_line(str(asked.get("question") or asked.get("title") or ""), 600), loop.state
        choices = zip("ABCDEFGH", asked.get("options") or (), strict=False)
        options = " ".join(f"{letter}) {_option(each)}" for letter, each in choices)
        unit = state.worker.turn.assignment.unit if state.worker.turn else None
        context = f"Iteration {state.iterations + 1}: {asked.get('header') or 'asked through the host'}"
        loop.record(*ask(state, text, options=one_line(options, 1000), context=context, unit=unit))
        ids += [each.id for each in loop.state.questions if same_words(each.text, text)]
    return "question", ids


def _option(given: Mapping[str, Any] | str) -> str:
    if isinstance(given, str):
        return given
    return f"{given.get('label')}" + (f": {given['description']}" if given.get("description") else "")
