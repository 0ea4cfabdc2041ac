"""A real Temporal server, and workers with homes and clones of their own."""

import json

from tests.parallel.conftest import PYTEST

SUITE = {"test_shop.py": "def test_it():\n    assert True\n", ".gitignore": "__pycache__\n"}


def test_two_machines_work_off_a_backlog_though_one_is_killed_in_mid_turn(fleet):
    fleet.project.commit(SUITE)  # It is not pushed.
    fleet.plan(4, after={4: [1]})
    fleet.be_impatient()
    doomed, _ = fleet.machine("ant"), fleet.machine("bee")
    script = """
        write(f"test_{item}.py", f"def test_{item}():\\n    assert True\\n")
        write(f"by-{item}", machine)
        hold()
    """
    with fleet.running(script, check=PYTEST) as runner:
        places = dict(fleet.held(2))
        assert sorted(places.values()) == ["ant", "bee"]
        assert fleet.until(lambda state: all(slot.job.seen.stage == "working" for slot in state.slots.values()))
        assert {each["item"]: each["machine"] for each in fleet.project.status["workers"]} == places
        assert f"P1 on {places['P1']}: iteration" in fleet.project.perpetuum("status")
        doomed.lose_power()
        fleet.release()
        output = runner.communicate(timeout=180)[0]
    assert (runner.returncode, sorted(fleet.landed)) == (0, ["P1", "P2", "P3", "P4"]), output
    assert "ant has fallen silent" in output
    assert {fleet.show(f"by-P{number}") for number in range(1, 5)} == {"bee"}
    assert (len(fleet.project.turns), fleet.loop.state.iterations) == (5, 4)
    assert fleet.project.status["verified"]
    assert (fleet.remote_refs, fleet.git("status", "--porcelain")) == (["refs/heads/main"], "")
    assert {each["machine"] for each in json.loads(fleet.project.perpetuum("log", "--json"))} == {"bee"}
    close_up = fleet.project.perpetuum("log", "1")
    assert "on bee" in close_up and "2 passed" in close_up
