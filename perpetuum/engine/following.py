"""Records what the owner has done to the loop's commits, and tells the agent."""

from collections.abc import Sequence

from perpetuum.core import events as on
from perpetuum.core.undoing import iterations_named
from perpetuum.core.work import Measurements
from perpetuum.engine.notices import notice
from perpetuum.steering.fates import fates_of
from perpetuum.steering.rewrites import consequences
from perpetuum.steering.sync import sync
from perpetuum.store.loop import Loop


def has_news(loop: Loop) -> bool:
    state = loop.state
    return bool(consequences(state, fates_of(loop, state, is_held=state.worker.ownership.with_agent)))


def catch_up(loop: Loop, measured: Measurements | None = None) -> None:
    sync(loop)  # Or a tick that plan.md still has would close the item again.
    fates = fates_of(loop, seen := loop.state, is_held=seen.worker.ownership.with_agent)
    with loop.locked() as state:
        if state.undoings == seen.undoings:
            record(loop, consequences(state, fates, measured))
    sync(loop)


def record(loop: Loop, events: Sequence[on.Event]) -> None:
    mail = tuple(_message(loop, each) for each in events if isinstance(each, on.Undone | on.Restored))
    loop.record(*events, *[on.Steered(mail=mail)] * bool(mail))


def _message(loop: Loop, event: on.Undone | on.Restored) -> str:
    undone = event if isinstance(event, on.Undone) else None
    return notice(
        loop,
        "undone",
        iterations=iterations_named(event.iterations),
        summary=undone and undone.summary,
        is_back=undone is None,
        dropped=bool(undone and undone.drop),
        reason=undone and undone.drop and undone.drop.reason,
    )
