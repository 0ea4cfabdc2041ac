"""The table of who owns a checkout binds the writer of a journal, and never its reader."""

import subprocess

import pytest

from perpetuum.core import events as on
from perpetuum.core.ownership import IllegalEvent, Ownership
from perpetuum.core.work import OpenTurn
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.core.night import START, WORK, at

HELD, RELEASED = on.Held(position=at("a")), on.Released(position=at("a"), tree="a")
TURN = on.TurnStarted(turn=OpenTurn(assignment=WORK, label="1", started_at=START))


@pytest.fixture
def open_loop(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    return lambda: Loop(Place.around(tmp_path), "night", SystemClock())


@pytest.mark.parametrize(
    ("events", "ownership"),
    [
        ((HELD, on.Lost()), Ownership.LOST),
        ((HELD, RELEASED, on.Lost()), Ownership.RELEASED),
        ((HELD, on.Lost(), HELD, TURN), Ownership.HELD),
    ],
)
def test_where_events_lead(open_loop, events, ownership):
    open_loop().record(*events)
    assert open_loop().state.worker.ownership is ownership


@pytest.mark.parametrize("events", [(RELEASED, TURN), (on.Lost(), TURN), (RELEASED, RELEASED)])
def test_an_event_that_the_table_forbids_is_not_written(open_loop, events):
    loop = open_loop()
    loop.record(HELD)
    with pytest.raises(IllegalEvent):
        loop.record(*events)
    assert [entry.event for entry in open_loop().entries()] == [HELD]


def test_a_stored_journal_is_replayed_whatever_it_holds(open_loop):
    loop = open_loop()
    loop.record(HELD, TURN, RELEASED)
    held, turn, released = loop.journal.path.read_text().splitlines(keepends=True)
    loop.journal.path.write_text(held + released + turn + released)
    (loop.folder / "state.json").unlink()
    state = open_loop().state
    assert (state.worker.ownership, state.worker.turn, state.damaged_lines) == (Ownership.RELEASED, TURN.turn, 0)
