import re
import shutil
from datetime import timedelta

import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.record import FORMAT
from tests.gate.workshop import TOKENS_A_TURN


@pytest.fixture
def midway(shop):
    shop.begin(check=("! grep -q bad a",), max_iterations=3)
    shop.keeps("echo 1 > a")
    shop.refuses("echo bad > a", "now fails")
    return shop


def finishes_on_the_same_budget(shop):
    shop.keeps("echo 2 > a")
    state = shop.state
    assert (state.reason, state.iterations, state.kept, state.rejected) == ("max_iterations", 3, 2, 1)
    assert (state.spend.tokens, shop.subjects()) == (3 * TOKENS_A_TURN, ["Work", "Work", "First"])


@pytest.mark.parametrize("tear", [lambda data: data[:-1], lambda data: data[:-40], lambda data: data + b"\0" * 99])
def test_a_torn_journal(midway, tear):
    journal = midway.loop.journal.path
    journal.write_bytes(tear(journal.read_bytes()))
    midway.restart()
    finishes_on_the_same_budget(midway)
    assert all(entry for entry, _ in midway.loop.journal.read())


def test_a_commit_whose_record_was_torn_is_not_made_twice(shop):
    shop.begin()
    kept = shop.keeps("echo 1 > a")
    journal = shop.loop.journal.path
    journal.write_bytes(journal.read_bytes().partition(b'"Concluded"')[0])
    shop.restart()
    assert (shop.state.iterations, shop.state.worker.last.commit, shop.subjects()) == (
        1,
        kept.commit,
        ["Work", "First"],
    )


def test_commits_found_after_a_crash_stay_and_are_named(midway):
    midway.sh("echo x > b; git commit -qam Whose")
    midway.restart()
    assert f"to {midway.sh('git rev-parse --short=7 HEAD')} when the loop was cut off" in midway.state.warnings[-1]
    assert (midway.subjects()[0], midway.state.kept) == ("Whose", 1)


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[:200],
    "not text": lambda data: b"\xff\0" * 99,
    "another shape": lambda data: b"[]",
    "a count changed": lambda data: data.replace(b'"iterations":2', b'"iterations":0'),
    "its offset changed": lambda data: re.sub(rb'"offset": \d+', b'"offset": 0', data),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_snapshot_is_rebuilt(midway, damage):
    snapshot = midway.loop.folder / "state.json"
    damaged = DAMAGE[damage](snapshot.read_bytes())
    assert damaged != snapshot.read_bytes()
    snapshot.write_bytes(damaged)
    midway.restart()
    finishes_on_the_same_budget(midway)


@pytest.mark.parametrize("tidy", ["rm -rf .perpetuum", "git clean -qffdx"])
def test_the_owners_folder_is_written_again(midway, tidy):
    midway.sh(tidy)
    finishes_on_the_same_budget(midway)
    assert (midway.loop.owner_folder / "status.json").exists()
    assert (midway.status(), midway.committed()) == ("", ["a"])


def test_the_ratchets_private_files_can_be_lost(midway):
    shutil.rmtree(midway.loop.folder / "ratchet")
    midway.restart()
    finishes_on_the_same_budget(midway)


@pytest.mark.parametrize("name", ["journal.jsonl", "state.json", "contract.json"])
def test_a_newer_format_is_refused_and_left_untouched(midway, name):
    def everything():
        return {path: path.read_bytes() for path in midway.root.rglob("*") if path.is_file()}

    file = midway.loop.folder / name
    data = file.read_bytes()
    newer = re.sub(rb'"format": ?\d+', b'"format": %d' % (FORMAT + 1), data)
    file.write_bytes(data + newer if name == "journal.jsonl" else newer)
    midway.write({".perpetuum/main/.paused": ""})
    before = everything()
    with pytest.raises(Refused, match="Update perpetuum"):
        midway.restart()
    assert everything() == before


def test_a_clock_set_back_gives_no_time_back_and_adds_no_wait(shop):
    shop.begin(max_time=timedelta(hours=3), max_per_hour=2)
    shop.clock.time += timedelta(minutes=10)
    shop.keeps("echo 1 > a")
    shop.clock.time -= timedelta(days=365)
    jumped_to = shop.clock.time
    shop.keeps("echo 2 > a")
    assert shop.clock.time - jumped_to == timedelta(minutes=50)
    assert shop.state.elapsed == timedelta(hours=1)


def test_a_clock_set_forward_ends_the_loop_and_keeps_its_work(shop):
    shop.begin(max_time=timedelta(hours=3))
    shop.clock.time += timedelta(days=365)
    shop.keeps("echo 1 > a")
    assert shop.state.reason == "max_time"


def test_the_time_that_a_loop_lay_dead_is_not_charged(shop):
    shop.begin(max_time=timedelta(hours=3))
    shop.clock.time += timedelta(hours=1)
    shop.keeps("echo 1 > a")
    shop.clock.time += timedelta(days=2)
    assert shop.restart()
    assert shop.state.elapsed == timedelta(hours=1)
