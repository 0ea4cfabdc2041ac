"""An iteration is cut off at each of its writes, by SIGKILL or a full disk, and a new process takes over."""

import shutil

import pytest

from perpetuum.core.events import Intended
from tests.gate.workshop import TOKENS_A_TURN
from tests.recovery.faults import fill_disk_at, kill_at, telling_moments

OWNER = """echo '* text=auto' > .git/info/attributes; printf 'mine\\r\\n' > a
echo staged > b; git add b; echo unstaged > b; echo notes > notes"""
FAULTS = pytest.mark.parametrize(
    ("fault", "stride"),
    [
        pytest.param(kill_at, 5, id="killed"),
        pytest.param(kill_at, 1, id="killed at every write", marks=pytest.mark.long),
        pytest.param(fill_disk_at, 8, id="disk full"),
        pytest.param(fill_disk_at, 4, id="disk full more often", marks=pytest.mark.long),
    ],
)


def recoveries(shop, edits, fault, stride):
    """Yields after each fault, once a new process has ruled on the attempt or paused."""
    shop.sh(edits)
    saved = shutil.copytree(shop.root, shop.root.with_name("saved"), symlinks=True)

    def rewind():
        shutil.rmtree(shop.root)
        shutil.copytree(saved, shop.root, symlinks=True)

    rewind()
    moments = telling_moments(shop, fault)
    assert len(moments) > 40
    for moment in moments[::stride]:
        print("Cut off at write", moment)
        rewind()
        assert fault(shop, moment), "the fault never struck"
        if shop.restart() and shop.state.iterations == 0:  # The end of the turn was never recorded.
            shop.attempt()
        assert (shop.state.spend.tokens, shop.state.damaged_lines) == (TOKENS_A_TURN, 0)
        assert (shop.sh("git show :b"), shop.read("b"), shop.read("notes")) == ("staged", b"unstaged\n", b"notes\n")
        assert shop.sh("git fsck --no-dangling; find .git -name '*.lock' -size +0") == ""
        yield


@pytest.fixture
def dirty(shop):
    shop.sh(OWNER)
    shop.begin(check=("! grep -q bad a",))
    return shop


@FAULTS
def test_a_kept_iteration(dirty, fault, stride):
    for _ in recoveries(dirty, "echo good >> a; rm c; mkdir d; echo new > d/f", fault, stride):
        state = dirty.state
        assert (state.phase, state.iterations, state.kept, state.rejected) == ("running", 1, 1, 0), state.why
        assert dirty.subjects() == ["Work", "Save the owner's uncommitted work", "First"]
        assert [each.commit for each in dirty.verdicts()] == [dirty.sh("git rev-parse HEAD")]
        assert (dirty.committed(), dirty.read("a")) == (["a", "c", "d/f"], b"mine\r\ngood\n")
        assert dirty.status() == "MM b\n?? notes"


@FAULTS
def test_an_iteration_that_is_set_aside(dirty, fault, stride):
    outcomes, before = set(), dirty.status()
    for _ in recoveries(dirty, "echo bad >> a; rm c; mkdir d; echo new > d/f", fault, stride):
        state = dirty.state
        outcomes.add(decided := any(isinstance(entry.event, Intended) for entry in dirty.loop.entries()))
        assert dirty.subjects() == ["First"]
        assert dirty.pinned(b"mine\r\nbad\n")
        if decided:
            assert (state.phase, state.iterations, state.kept, state.rejected) == ("running", 1, 0, 1), state.why
            assert (dirty.read("a"), dirty.read("c"), dirty.status()) == (b"mine\r\n", b"c\n", before)
        else:  # Nobody can tell whose the changes are, so they stay.
            assert (state.pause_cause, state.iterations, state.rejected) == ("disputed", 0, 0), state.why
            assert (dirty.read("a"), dirty.read("d/f")) == (b"mine\r\nbad\n", b"new\n")
            assert dirty.pinned(b"mine\r\n")
    assert outcomes == {True, False}
