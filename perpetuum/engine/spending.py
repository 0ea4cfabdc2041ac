"""Calls an agent within the loop's limits, and counts what it spends even if it or this process is killed."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from perpetuum.core import sharing
from perpetuum.core.events import Called, Paused, Spent, Warned
from perpetuum.core.options import option
from perpetuum.core.turn import OpenCall, Role, Spend, Turn
from perpetuum.engine.executors import executor_for
from perpetuum.engine.notices import notice
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.process import end_tagged
from perpetuum.execution.sandbox.placeholders import remove_placeholders
from perpetuum.hosts.base import Agent, Call
from perpetuum.hosts.table import agent_of
from perpetuum.store.loop import Loop
from perpetuum.system.clock import POLL_SECONDS
from perpetuum.system.files import write_atomically
from perpetuum.workspace.base import working_folder

ASSUMED_USD_PER_TOKEN = 5e-6
SANDBOX_BEGAN = "sandbox-began"


def run_agent(loop: Loop, agent: Agent, role: Role, brief: Path, **how: Any) -> Turn:
    """`how` holds further fields of the `Call`. The caller records the turn's spend, which closes the call."""
    settings = loop.settings
    root = loop.place.root
    folder = root if role == "judge" else working_folder(root, settings)  # A judge reads paths in a diff.
    takes_proof = role == "worker" and settings.mode != "task"
    call = Call(
        role,
        brief,
        folder,
        brief.parent / "agent",
        LocalExecutor(*loop.tags) if agent.has_sandbox else executor_for(loop, takes_proof=takes_proof),
        loop.clock,
        read_only=role != "worker",
        root=None if folder == root else root,
        is_confined=settings.sandbox and not agent.has_sandbox,
        turn_timeout=settings.turn_timeout.total_seconds(),
        idle_timeout=settings.idle_timeout.total_seconds(),
        explain_refusals=lambda reasons: notice(loop, "refusals", reasons=reasons),
        **how,
    )
    if agent.reports_tokens:
        shutil.rmtree(call.evidence, ignore_errors=True)  # An earlier try's output is counted already.
        allowed = _open_call(loop, agent, call)
        call = call._replace(cost_left=allowed.cost_usd, tokens_left=allowed.tokens)
    turn = _run_confined(loop, agent, call, takes_proof) if settings.sandbox and agent.has_sandbox else agent.run(call)
    if agent.may_hide_spend and not (turn.outage or turn.cut_off or call.stop()) and _pause_if_blind(loop, turn.spend):
        return turn
    return replace(turn, spend=_priced(loop, turn.spend))


def _pause_if_blind(loop: Loop, spend: Spend) -> bool:
    """A budget that nothing measures is never ignored."""
    for key, what, figure in (("max_cost", "cost", spend.cost_usd), ("max_tokens", "tokens", spend.tokens)):
        if getattr(loop.settings, key) and figure is None:
            cure = f"Set another limit, such as max_iterations. Then type `perpetuum config {key} 0`, and resume."
            why = f"The agent reports no {what}, so {option(key)} cannot be kept. {cure}"
            loop.record(Paused(cause="fault", why=why))
            return True
    return False


def _open_call(loop: Loop, agent: Agent, call: Call) -> Spend:
    with share_of_budget(loop, call.stop) as allowed:
        evidence, own = str(call.evidence.relative_to(loop.folder)), allowed if loop.slot else Spend()
        loop.record(Called(call=OpenCall(host=agent.name, evidence=evidence, allowance=own)))
    return allowed


@contextmanager
def share_of_budget(loop: Loop, stop: Callable[[], bool]) -> Iterator[Spend]:
    """Under the lock, for the caller to record. While others may yet use up all that is left, it waits for them."""
    while True:
        with loop.locked() as state:
            allowed = sharing.allowance(loop.settings, state, loop.slot)
            if not (allowed.is_used_up and any(slot.allowance for slot in state.slots.values())) or stop():
                yield allowed
                return
        time.sleep(POLL_SECONDS)


def _run_confined(loop: Loop, agent: Agent, call: Call, takes_proof: bool) -> Turn:
    from perpetuum.engine.confinement import bounds_of

    write_atomically(call.evidence / SANDBOX_BEGAN, "")
    try:
        bounds = bounds_of(loop, takes_proof=takes_proof)
        return agent.run(call._replace(bounds=bounds, env={**bounds.variables, **call.env}))
    finally:
        _clear_up_after_sandbox(loop, call)


def _clear_up_after_sandbox(loop: Loop, call: Call) -> None:
    if (mark := call.evidence / SANDBOX_BEGAN).exists():
        remove_placeholders(loop.place.root, mark.stat().st_mtime_ns)
        mark.unlink(missing_ok=True)


def count_orphan(loop: Loop) -> None:
    """Ends the agent of a call whose caller has died, and reads its spend from what it printed."""
    if (left := loop.state.worker.call) is None:
        return
    end_tagged(loop.tag, interrupt_first=True)
    _clear_up_after_sandbox(loop, call := _as_it_was_made(loop, left))
    spend = agent_of(loop.settings, left.host).spent(call)
    with loop.locked() as state:
        if state.worker.call:
            loop.record(Spent(spend=_priced(loop, spend)))


def spent_in_open_call(loop: Loop) -> Spend:
    """So far, by what its agent has printed."""
    if (call := loop.state.worker.call) is None:
        return Spend()
    return _with_estimate(loop, agent_of(loop.settings, call.host).spent(_as_it_was_made(loop, call)))


def _as_it_was_made(loop: Loop, call: OpenCall) -> Call:
    folder = loop.folder / call.evidence
    return Call("worker", folder / "brief.md", loop.place.root, folder, LocalExecutor(), loop.clock)


def _priced(loop: Loop, spend: Spend) -> Spend:
    if (priced := _with_estimate(loop, spend)) != spend:
        text = f"A turn ended before it named its cost. An estimate of ${priced.cost_usd:.2f} counts instead."
        loop.record(Warned(text=text))
    return priced


def _with_estimate(loop: Loop, spend: Spend) -> Spend:
    """A host names the cost only at the end, so the longest turns, those cut off, would escape --max-cost."""
    if not (loop.settings.max_cost and spend.tokens and spend.cost_usd is None):
        return spend
    so_far = loop.state.spend
    rate = so_far.cost_usd / so_far.tokens if so_far.cost_usd and so_far.tokens else ASSUMED_USD_PER_TOKEN
    return Spend(tokens=spend.tokens, cost_usd=spend.tokens * rate)
