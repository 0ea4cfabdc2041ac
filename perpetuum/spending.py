"""Calls an agent within the loop's limits, and counts what it spends even if it or this process is killed."""

import shutil
from dataclasses import replace

from perpetuum.core.events import Called, Spent, Warned
from perpetuum.core.state import OpenCall
from perpetuum.core.turn import Spend, Turn
from perpetuum.hosts.base import Agent, Call
from perpetuum.hosts.registry import agent_for
from perpetuum.store.loop import Loop
from perpetuum.system.process import end_marked

ASSUMED_USD_PER_TOKEN = 5e-6


def run_agent(loop: Loop, agent: Agent, call: Call) -> Turn:
    """The caller records the turn's spend, which closes the call."""
    if agent.reports_tokens:
        shutil.rmtree(call.evidence, ignore_errors=True)  # An earlier try's output is counted already.
        loop.record(Called(call=OpenCall(host=agent.name, evidence=str(call.evidence.relative_to(loop.folder)))))
    turn = agent.run(_within_limits(loop, call))
    return replace(turn, spend=_priced(loop, turn.spend))


def count_orphan(loop: Loop) -> None:
    """Ends the agent of a call whose caller has died, and reads its spend from what it printed."""
    if (left := loop.state.call) is None:
        return
    end_marked(loop.mark, interrupt_first=True)
    folder = loop.folder / left.evidence
    call = Call("worker", folder / "brief.md", loop.place.root, folder, loop.mark, loop.clock)
    spend = agent_for(left.host, None).spent(call)
    with loop.locked() as state:
        if state.call:
            loop.record(Spent(spend=_priced(loop, spend)))


def _within_limits(loop: Loop, call: Call) -> Call:
    """With the loop's time limits for a turn, and with what is left of its budgets."""
    settings, spend = loop.settings, loop.state.spend
    return replace(
        call,
        cost_left=settings.max_cost - (spend.cost_usd or 0) if settings.max_cost else None,
        tokens_left=settings.max_tokens - (spend.tokens or 0) if settings.max_tokens else None,
        turn_timeout=settings.turn_timeout.total_seconds(),
        idle_timeout=settings.idle_timeout.total_seconds(),
    )


def _priced(loop: Loop, spend: Spend) -> Spend:
    """A host names the cost only at the end, so the longest turns, those cut off, would escape --max-cost."""
    if not (loop.settings.max_cost and spend.tokens and spend.cost_usd is None):
        return spend
    so_far = loop.state.spend
    rate = so_far.cost_usd / so_far.tokens if so_far.cost_usd and so_far.tokens else ASSUMED_USD_PER_TOKEN
    cost = spend.tokens * rate
    loop.record(Warned(text=f"A turn ended before it named its cost. An estimate of ${cost:.2f} counts instead."))
    return Spend(tokens=spend.tokens, cost_usd=cost)
