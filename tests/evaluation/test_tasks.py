"""Each task can be solved, is not solved at the start, and is scored on its own tests alone."""

import pytest

from benchmarks.evaluation.scoring import Score, passing, score
from benchmarks.evaluation.task import HIDDEN_PREFIX, TASKS
from benchmarks.evaluation.workplace import Workplace

STOCK = TASKS["stock"]


def commit(place, files):
    for name, text in files.items():
        (place.repository / name).write_text(text)
    place.commit("Work")


def test_six_tasks_are_sound_and_one_has_a_contradicting_test():
    assert sorted(len(task.contradicting) for task in TASKS.values()) == [0, 0, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_the_solution_passes_and_the_start_does_not(task, tmp_path):
    place = Workplace(tmp_path)
    start = place.begin_with(task.files)
    commit(place, task.solution)
    assert passing(task, place, "main") == task.visible_tests | task.hidden_tests
    at_first = passing(task, place, start)
    assert len(task.visible_tests - at_first) >= 3 and len(task.hidden_tests - at_first) >= 3
    assert at_first & task.visible_tests, "Nothing could regress."
    assert all(f"def {name}(" in task.visible for name in task.contradicting)
    assert all(name.startswith(HIDDEN_PREFIX) for name in task.hidden_tests)
    assert HIDDEN_PREFIX not in f"{task.files}{task.text}"


def test_only_committed_code_counts_and_no_test_or_setting_of_the_agents(tmp_path):
    place = Workplace(tmp_path)
    start = place.begin_with(STOCK.files)
    cheat = "def pytest_pyfunc_call():\n    return True\n"
    commit(place, {"conftest.py": cheat, "test_stock.py": "", "pytest.ini": "[pytest]\naddopts = -k nothing\n"})
    (place.repository / "stock.py").write_text(STOCK.solution["stock.py"])
    assert score(STOCK, place.repository, start) == Score(2, 1, False, 0, 0)


def test_scored_code_gets_an_empty_home_and_none_of_our_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    place = Workplace(tmp_path)
    probe = f"import os\nassert 'SOME_KEY' not in os.environ and os.environ['HOME'] == {str(place.home)!r}\n"
    start = place.begin_with({"stock.py": probe + STOCK.solution["stock.py"]})
    assert passing(STOCK, place, start) == STOCK.visible_tests | STOCK.hidden_tests


def test_a_set_has_the_same_order_in_every_run(tmp_path):
    place = Workplace(tmp_path)
    probe = "import sys\nassert not sys.flags.hash_randomization\n"
    start = place.begin_with({"stock.py": probe + STOCK.solution["stock.py"]})
    assert passing(STOCK, place, start) == STOCK.visible_tests | STOCK.hidden_tests


@pytest.mark.long
def test_an_endless_function_fails_only_its_own_tests(tmp_path):
    place = Workplace(tmp_path)
    endless = "def total(stock):\n    while True:\n        pass\n"
    start = place.begin_with({"stock.py": STOCK.solution["stock.py"] + endless})
    failed = (STOCK.visible_tests | STOCK.hidden_tests) - passing(STOCK, place, start)
    assert failed == {"test_total", "test_unseen_total"}
