"""escalations.md. Its `Seen` maps each id to the answer that was read from under it."""

import re

from perpetuum.core.errors import Refused
from perpetuum.core.events import Answered, Steered
from perpetuum.core.patterns import pattern
from perpetuum.core.state import State
from perpetuum.core.text import one_line
from perpetuum.core.work import Question
from perpetuum.steering.answers import needs_command
from perpetuum.steering.document import QUESTION_HEADING, Document
from perpetuum.steering.markdown import Item, Line, escape
from perpetuum.steering.orders import checked
from perpetuum.steering.reading import Reading

NAME, OPEN, CLOSED = "escalations.md", "Open", "Resolved"
RESOLVED_SHOWN = 50
_ANSWER = pattern(r"[*_]*answer[*_]*(?:\s*[:：](?:[*_]+(?=\s|$))?|$)\s*(.*)", re.IGNORECASE)
_LOOSE = pattern(r"(?:answer (?:to )?)?(Q\d+)\s*[:：]\s*(.+)", re.IGNORECASE)
_FIELD = pattern(r"(Context|Options|Command|Parked|Diff|To answer):", re.IGNORECASE)
_RESOLVED = pattern(r"Q\d+: .* → ")


def shown(state: State) -> object:
    return [(question.id, question.answer) for question in state.questions]


def revise(document: Document, reading: Reading) -> None:
    questions = {question.id: question for question in reading.state.questions}
    listed, kept = set(), []
    ours = [line for line in document.closed if _RESOLVED.match(line.text)]
    strays, blocks = _blocks(document.open)
    moved = _blocks([line for line in document.closed if line not in ours])[1]
    strays = [line for line in (*strays, *document.appended) if line.text and not _take_loose(document, reading, line)]
    for name, block in (*blocks, *moved):
        if name not in questions:
            reading.problems.append((block[0].number, f"There is no question {name}. Remove it."))
            continue
        listed.add(name)
        answer, typed, others = _parts(block)
        taken = bool(answer) and _take(reading, name, answer, typed[0].number)
        if any(question.id == name for question in reading.state.open_questions):
            strays += [line for line in others if line.text]
            strays += block[:1] if (name, block) in moved and not answer else []
        else:
            document.cut(block)
            kept += [line.raw if line.text else line.hidden for line in others if line.text or line.hidden]
            kept += [line.hidden for line in block if line.hidden and line not in others]
            kept += [f"Typed under {name}, with no effect: {escape(answer)}"] if answer and not taken else []
    for line in strays:
        reading.problems.append((line.number, "This is not read. Type an answer after its question's 'Answer:'."))
    for question in reading.state.open_questions:
        if question.id not in listed:
            document.add(OPEN, _block(question))
    resolved = [question for question in reading.state.questions if question.answer is not None]
    document.fill(
        CLOSED, [Item([line]) for line in ours], [[_resolved(question)] for question in resolved[-RESOLVED_SHOWN:]]
    )
    document.add(CLOSED, ["", *kept] if kept else [])


def _take_loose(document: Document, reading: Reading, line: Line) -> bool:
    """An answer outside any question's block, which names its question: `Q1: B`."""
    loose = _LOOSE.fullmatch(line.text)
    if not loose or not any(each.id == loose[1].upper() for each in reading.state.questions):
        return False
    if _take(reading, loose[1].upper(), loose[2], line.number):
        document.replace([line])
    return True


def _take(reading: Reading, name: str, answer: str, line: int) -> bool:
    question = next(each for each in reading.state.questions if each.id == name)
    try:
        if needs_command(question):
            raise Refused(f"A file cannot give consent or approval. Run: perpetuum answer {name} yes (or no)")
        text = checked(answer)
    except Refused as error:
        if question.answer is None:
            reading.problems.append((line, str(error)))
        return False
    reading.seen[name] = text
    if question.answer is None:
        reading.record(Answered(id=name, text=text))
    elif text not in (question.answer, reading.base.get(name)):
        reading.record(Answered(id=name, text=text), Steered(mail=(f"That replaces the earlier answer to {name}.",)))
    return True


def _blocks(lines: list[Line]) -> tuple[list[Line], list[tuple[str, list[Line]]]]:
    strays: list[Line] = []
    blocks: list[tuple[str, list[Line]]] = []
    for line in lines:
        if line.level and (heading := QUESTION_HEADING.match(line.text)):
            blocks.append((heading[1].upper(), [line]))
        elif blocks:
            blocks[-1][1].append(line)
        elif line.text:
            strays.append(line)
    return strays, blocks


def _parts(block: list[Line]) -> tuple[str, list[Line], list[Line]]:
    """The answer, its lines, and the lines that are neither the answer nor ours."""
    answer: list[str] = []
    typed: list[Line] = []
    others: list[Line] = []
    for line in block[1:]:
        if label := _ANSWER.fullmatch(line.text):
            answer.append(label[1])
        elif typed and line.text and not (line.bullet and _FIELD.match(line.text)):
            answer.append(line.visible.strip())
        else:
            others += [] if _FIELD.match(line.text) else [line]
            continue
        typed.append(line)
    return "\n".join(answer).strip(), typed, others


def _block(question: Question) -> list[str]:
    fields = {
        "Context": question.context,
        "Options": question.options,
        "Command": question.action and question.action.replace("\n", " ⏎ "),
        "Parked": question.unit,
    }
    lines = [f"### {question.id}: {_inline(question.text)}", ""]
    lines += [
        f"- {label}: {_inline(value, max(4000, len(value.encode())))}" for label, value in fields.items() if value
    ]
    diff = question.change.diff.splitlines() if question.change else []
    lines += [f"- Diff: {_inline(line)}" for line in diff if line.strip()]
    if needs_command(question):
        how = "yes (or no)" if question.takes_yes_or_no else "TEXT"
        lines.append(f"- To answer: a file cannot give consent or approval. Run: perpetuum answer {question.id} {how}")
    return [*lines, *([""] if lines[-1] else []), "Answer:"]


def _resolved(question: Question) -> str:
    return f"- {question.id}: {_inline(question.text)} → {_inline(question.answer or '') or '(nothing)'}"


def _inline(text: str, size: int = 4000) -> str:
    return escape(one_line(text, size))
