"""Tells the owner from a loop's own agent. A seat belt: a process that hides its ancestry gets past it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from perpetuum.core.errors import PerpetuumError, Refused
from perpetuum.execution.process import TAG_PREFIX, lineage
from perpetuum.hosts.table import HOSTS, session_for
from perpetuum.store.catalog import loops_in
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock


def refuse_agent(place: Place, clock: Clock) -> None:
    refuse_agent_of(loops_in(place, clock))


def refuse_agent_of(loops: Iterable[Loop]) -> None:
    if loop := _around_us(loops, {}):
        raise Refused(
            f"Only the owner controls loops, and this call comes from inside loop {loop.name}. Nothing was "
            "changed. Owner: use the host's own perpetuum command, or another terminal."
        )


def loop_around_us(place: Place, clock: Clock, more: Mapping[str, str]) -> Loop | None:
    """A hook gives as `more` the variables that the agent's shell would have."""
    return _around_us(loops_in(place, clock), more)


def _around_us(loops: Iterable[Loop], more: Mapping[str, str]) -> Loop | None:
    ancestors = dict(lineage())
    variables = {name: value for each in (*ancestors.values(), os.environ, more) for name, value in each.items()}
    for loop in loops:
        if TAG_PREFIX + loop.tag in variables or _drives_us(loop, set(ancestors), variables):
            return loop
    return None


def _drives_us(loop: Loop, ancestors: set[int], variables: dict[str, str]) -> bool:
    with suppress(PerpetuumError, OSError):
        state = loop.state
        # An agent whose loop has just been cancelled may still be in its turn.
        if state.driver and (state.phase != "ended" or state.worker.ownership.with_agent):
            in_session = any(state.belongs_to(variables.get(session_for(host).session_variable, "")) for host in HOSTS)
            return in_session or state.driver.pid in ancestors
    return False
