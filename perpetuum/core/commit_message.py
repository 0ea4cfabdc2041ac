"""The messages of the commits that perpetuum makes."""

import re
import textwrap
from collections.abc import Iterable, Iterator

from perpetuum.core.convention import Convention
from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.work import Iteration

SUBJECT_BYTES = 200
BODY_BYTES = 8000
WIDTH = 72
# Recovery trusts our trailers, and only the owner signs off. A line of dashes would hide the trailers.
_RESERVED = r"(?i)perpetuum-|signed-off-by|---"
_QUOTE = "> "


def subject(summary: str, agent_messages: tuple[str, ...], number: int) -> str:
    first_line = agent_messages[0].strip().partition("\n")[0] if agent_messages else ""
    return summary or one_line(first_line, SUBJECT_BYTES) or f"Iteration {number}"


def commit_message(loop: str, iteration: Iteration, agent_messages: tuple[str, ...], convention: Convention) -> str:
    summary = iteration.summary
    folded = [message.strip().removeprefix(summary + "\n").strip() for message in agent_messages]
    decisions = f"Decisions: {iteration.decisions}" if iteration.decisions else ""
    body = clip("\n\n".join(part for part in (*folded, decisions) if part and part != summary), BODY_BYTES)
    head = convention.own_subject(summary) if summary == subject("", (), iteration.number) else summary
    return _laid_out(head, body, convention, *_trailers(loop, iteration.number, iteration.assignment.unit))


def squashed(messages: Iterable[str], loop: str, iteration: int, item: str) -> str:
    """For an item's one commit, from messages that the hooks have accepted. The first gives the subject."""
    texts, theirs = list[str](), dict[str, str]()
    for message in messages:
        text, _, last = message.strip().rpartition("\n\n")
        if "Perpetuum-Loop: " in last:
            texts += [paragraph for paragraph in text.split("\n\n") if paragraph not in texts]
            for line in last.split("\n"):  # Such as a Change-Id, of which a commit has one.
                theirs.setdefault(line if line.startswith("Signed-off-by") else line.partition(":")[0], line)
    added = (line for line in theirs.values() if not line.startswith("Perpetuum-"))
    body = clip("\n\n".join(texts), 2 * BODY_BYTES) or item
    return "\n".join((body, "", *_trailers(loop, iteration, item), *added)) + "\n"


def _trailers(loop: str, iteration: int, item: str | None) -> list[str]:
    of_item = [f"Perpetuum-Item: {item}"] if item else []
    return [f"Perpetuum-Loop: {loop}", f"Perpetuum-Iteration: {iteration}", *of_item]


def own_message(head: str, body: str, convention: Convention, *trailers: str) -> str:
    """For a commit that no agent has worded."""
    return _laid_out(convention.own_subject(head), body, convention, *trailers)


def _laid_out(head: str, body: str, convention: Convention, *trailers: str) -> str:
    head, body = (redact(printable(text)).strip() for text in (head, body))
    short = convention.tidied(_QUOTE + head if re.match(_RESERVED, head) else head)
    if _start_of(short, convention.longest_subject) != short:
        start = _start_of(short, convention.longest_subject - 1)
        short = (start.rpartition(" ")[0] if " " in start[len(start) // 2 :] else start).rstrip(" .,;:") + "…"
        body = f"{head}\n\n{body}".strip()
    lines = (piece for line in body.split("\n") for piece in _wrapped(line, convention.longest_line))
    return "\n\n".join(filter(None, (short, "\n".join(lines), "\n".join(trailers)))) + "\n"


def _wrapped(line: str, longest: int) -> Iterator[str]:
    """A long word, such as an address, stays whole as far as `longest` allows."""
    hanging = " " * len(marks[0]) if (marks := re.match(r" {0,8}(?:[-*] |\d{1,2}\. )?", line)) else ""
    pieces = textwrap.wrap(
        line, min(WIDTH, longest), subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )
    if not pieces:
        yield ""
    for piece in pieces:
        while piece:
            piece = _QUOTE + piece if re.match(_RESERVED, piece) else piece
            yield (start := _start_of(piece, longest))
            piece = piece[len(start) :]


def _start_of(text: str, size: int) -> str:
    """Measured as commitlint does, to which an emoji is two characters."""
    return text.encode("utf-16-le")[: 2 * size].decode("utf-16-le", errors="ignore")
