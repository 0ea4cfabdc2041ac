"""Has a fresh agent take a turn, under the consent guard."""

from pathlib import Path
from typing import Any

from perpetuum.core import roster
from perpetuum.core.turn import Turn
from perpetuum.core.work import Assignment
from perpetuum.engine.standing_in import call_one_of
from perpetuum.ratchet.authorship import AGENT_NAME
from perpetuum.store.loop import Loop
from perpetuum.system.installation import guard_command


def run_turn(loop: Loop, host: str, assignment: Assignment, brief: Path, **how: Any) -> Turn:
    """`how` goes to `call_one_of`. The caller records the turn's spend."""
    settings = loop.settings
    return call_one_of(
        loop,
        roster.for_turn(settings, host, assignment.role),
        assignment.role,
        brief,
        allow=settings.allow,
        checks=(*settings.check, *settings.final_check),
        host_args=settings.host_arg,
        guard=guard_command(loop.private),
        env={"GIT_COMMITTER_NAME": AGENT_NAME, "PERPETUUM_ITEM": assignment.unit},
        **how,
    )
