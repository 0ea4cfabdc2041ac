"""The message of a kept iteration's commit."""

import re

from perpetuum.core.text import clip, one_line, printable, redact
from perpetuum.core.work import Iteration

SUBJECT_BYTES = 200
BODY_BYTES = 8000


def subject(summary: str, agent_messages: tuple[str, ...], number: int) -> str:
    first_line = agent_messages[0].strip().partition("\n")[0] if agent_messages else ""
    return summary or one_line(first_line, SUBJECT_BYTES) or f"Iteration {number}"


def commit_message(loop: str, iteration: Iteration, agent_messages: tuple[str, ...]) -> str:
    folded = [message.strip().removeprefix(iteration.summary + "\n").strip() for message in agent_messages]
    decisions = f"Decisions: {iteration.decisions}" if iteration.decisions else ""
    body = clip("\n\n".join(part for part in (*folded, decisions) if part and part != iteration.summary), BODY_BYTES)
    # Recovery trusts the trailers, so the agent's words may not imitate them. A line of dashes would hide them.
    text = re.sub(r"(?im)^(?=perpetuum-|---)", "> ", redact(printable(f"{iteration.summary}\n\n{body}")).strip())
    return f"{text}\n\nPerpetuum-Loop: {loop}\nPerpetuum-Iteration: {iteration.number}\n"
