import pytest

from perpetuum.steering import lessons
from perpetuum.store.place import Place

TEACHING = """
write(f"{number}.txt", os.urandom(4).hex())
say(learned="Run make gen first" if number != 2 else "run `make gen` first!\\nLEARNED: The tests need TZ=UTC")
"""


@pytest.fixture
def place(project):
    (found := Place.around(project.root)).loops_dir.mkdir()
    return found


def test_lessons_reach_later_workers_planners_and_loops_once_and_no_judge(run, place, perpetuum):
    first, second, third = run(TEACHING, "--max-iterations", "3", judge="always", exits=3)
    assert "make gen" not in first and "> Run make gen first" in second
    assert third.count("make gen") == 1 and "> The tests need TZ=UTC" in third
    assert len(run.judged) == 3 and not any("make gen" in brief for brief in run.judged)
    assert f"2 lessons, which you may edit: {lessons.path_of(place)}" in " ".join(perpetuum("status").split())

    planner, _ = run("answer(items=[])", "--mode", "explore", "--worktree", task="Something else")
    assert "> The tests need TZ=UTC" in planner
    assert "TZ=UTC" in perpetuum("run", "More", "--agent-command", "true", "--dry-run")


def test_what_a_failed_attempt_taught_is_kept(run):
    script = 'write("bad", ""); say(learned="Never name a file bad")'
    _, second = run(script, "--check", "test ! -e bad", "--repairs", "0", "--max-iterations", "2", exits=3)
    assert "> Never name a file bad" in second


def test_the_oldest_make_room_and_the_owners_lines_stay(place):
    lessons.keep(place, "a", ["Mine now", "Often said"])
    file = lessons.path_of(place)
    file.write_text(file.read_text().replace("Mine now _(loop a)_", "Mine now\n  and wrapped") + "Bare line")
    for number in range(100):
        lessons.keep(place, "a", [f"Lesson {number} {'x' * 90}", "Often said", "mine now, and wrapped", "<!-- open"])
    found = lessons.read(place)
    assert found[:4] == ["Mine now and wrapped", "Bare line", "open", "Often said"] and found[4].startswith("Lesson 99")
    assert lessons.AGENTS_BYTES - 100 < sum(map(len, found[2:])) <= lessons.AGENTS_BYTES


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff# Notes\r\n\r\n* One\r\n* Two _(loop a)_  \r\n",
        "1. One\n\n\n2)\tTwo *(loop a)*",
        "## One\n```sh\nTwo\n```\n",
        "One\n<!-- no\n- no -->\n+ Two",
    ],
)
def test_a_file_as_people_save_it(place, saved):
    lessons.path_of(place).write_bytes(saved.encode())
    assert lessons.read(place) == ["One", "Two"]


def test_a_file_that_cannot_be_read_is_named_and_left_alone(run, place, perpetuum):
    lessons.path_of(place).write_bytes(saved := "- Mine\n".encode("utf-16"))
    run(TEACHING, "--max-iterations", "1", exits=3)
    assert lessons.path_of(place).read_bytes() == saved
    assert "learned.md is not UTF-8" in perpetuum("status") and "It was: Run make gen first" in perpetuum("log")
