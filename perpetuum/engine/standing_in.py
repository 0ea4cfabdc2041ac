"""Has a call made by the first player who can, and by the next one if that meets an outage."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from perpetuum.core import roster
from perpetuum.core.decide import budget_spent
from perpetuum.core.events import Returned, Spent, Unavailable
from perpetuum.core.roster import Player
from perpetuum.core.text import one_line
from perpetuum.core.turn import Outage, Role, Spend, Turn
from perpetuum.core.waits import MOST_CRASHES
from perpetuum.engine.spending import run_agent
from perpetuum.hosts.table import agent_of
from perpetuum.store.loop import Loop

RETRY_SECONDS = 60


def call_one_of(
    loop: Loop,
    players: Sequence[Player],
    role: Role,
    brief: Path,
    *,
    stop: Callable[[], bool],
    host_args: tuple[str, ...] = (),
    after_call: Callable[[Player, Turn], None] = lambda player, turn: None,
    on_change: Callable[[], None] = lambda: None,
    **how: Any,
) -> Turn:
    """The caller records the turn's spend. Its outage is one to wait for, or the first player's own."""
    left, crashes = list(players), 0
    player = roster.up_next(players, loop.state.absent, loop.clock.now())
    while True:
        left = [each for each in left if each != player]
        turn = run_agent(
            loop,
            agent_of(loop.settings, player.host),
            role,
            brief,
            model=player.model,
            effort=player.effort,
            host_args=host_args if player.host == players[0].host else (),
            retry_timeout=RETRY_SECONDS if roster.free(left, loop.state.absent, loop.clock.now()) else None,
            stop=stop,
            **how,
        )
        after_call(player, turn)
        outage = turn.outage
        if outage is None and not stop():
            _note_return(loop, player)
        if outage is None or len(players) == 1 or (player == players[0] and not outage.passes):
            return turn
        loop.record(Spent(spend=turn.spend))
        crashes = (crashes + 1) % MOST_CRASHES if outage.crash else 0
        stand_in = player if crashes else _note_absence(loop, player, outage, left)
        if stand_in is None or stop() or not loop.state.active or budget_spent(loop.settings, loop.state):
            return replace(turn, spend=Spend(), outage=_awaited(loop, players, outage))
        on_change()
        player = stand_in


def _note_return(loop: Loop, player: Player) -> None:
    if player.name in loop.state.absent:
        with loop.locked() as state:
            loop.record(*[Returned(agent=player.name)] * (player.name in state.absent))


def _note_absence(loop: Loop, player: Player, outage: Outage, left: list[Player]) -> Player | None:
    """Returns who stands in."""
    outage = outage.model_copy(update={"message": one_line(outage.message, 300)})
    with loop.locked() as state:
        now = loop.clock.now()
        absence = roster.absence_after(outage, state.absent.get(player.name), now)
        stand_in = roster.free(left, state.absent, now)
        loop.record(Unavailable(agent=player.name, absence=absence, stand_in=stand_in.name if stand_in else ""))
    return stand_in


def _awaited(loop: Loop, players: Sequence[Player], last: Outage) -> Outage:
    """A fallback that is broken must not end a loop that would otherwise only have waited."""
    absent = loop.state.absent
    away = [each for each in players if each.name in absent]
    return absent[roster.soonest_back(away, absent).name].outage if away else last
