"""Machines, loops and servers that go away."""

import time

import pytest

from perpetuum.core import events as on
from tests.fleet.conftest import Fleet
from tests.parallel.conftest import BRANCH
from tests.rig import until
from tests.rig.temporal import Temporal, running_temporal


def all_at_work(fleet, count):
    def are(state):
        return sum(bool(slot.job and slot.job.seen.stage == "working") for slot in state.slots.values()) == count

    return fleet.held(count) and fleet.until(are)


def test_a_machine_that_comes_back_late_lands_nothing(fleet):
    fleet.plan(2, after={2: [1]})
    fleet.be_impatient()
    sleeper = fleet.machine("ant")
    with fleet.running("write(f'by-{item}', machine); hold(f'go-{item}-{machine}')", workers=1) as runner:
        assert all_at_work(fleet, 1)
        with sleeper.asleep():
            fleet.machine("bee")
            assert fleet.held(2) == [("P1", "ant"), ("P1", "bee")]
            for name in ("go-P1-ant", "go-P2-ant", "go-P2-bee"):
                fleet.release(name)
        assert sleeper.says("is no longer ours, so its result is dropped")
        fleet.release("go-P1-bee")
        assert runner.wait(60) == 0
    assert (fleet.landed, fleet.show("by-P1"), fleet.loop.state.iterations) == (["P1", "P2"], "bee", 2)


def test_a_killed_loop_takes_in_what_was_finished_meanwhile(fleet):
    fleet.plan(2)
    machine = fleet.machine("ant", "--slots", "2")
    with fleet.running("hold()") as runner:
        assert all_at_work(fleet, 2)
        runner.kill()
    fleet.release()
    assert until(lambda: machine.output.count("handed in: it passes the gate") == 2, 60)
    assert "its result is taken in when the loop goes on" in fleet.project.perpetuum("status")
    machine.lose_power()
    fleet.run("hold()")
    assert (sorted(fleet.landed), len(fleet.project.turns)) == (["P1", "P2"], 2)
    assert fleet.remote_refs == ["refs/heads/main"]


def test_a_restart_of_the_server_costs_no_turn(project, tmp_path, cleanup):
    server = cleanup.enter_context(running_temporal(tmp_path / "temporal"))
    fleet = Fleet(project, server, cleanup)
    fleet.plan(3)
    fleet.machine("ant", "--slots", "2")
    with fleet.running("hold(f'go-{item}')") as runner:
        assert all_at_work(fleet, 2)
        server.kill()
        fleet.release("go-P1")
        assert fleet.until(lambda state: state.plan.units[0].status == "done")
        assert fleet.until(lambda state: any(slot.job and slot.job.seen.command for slot in state.slots.values()))
        status = project.perpetuum("status")
        assert f"No Temporal server answers at {server.address}" in status and "temporal server start-dev" in status
        server.start()
        fleet.release("go-P2"), fleet.release("go-P3")
        assert runner.wait(120) == 0
    assert (sorted(fleet.landed), len(project.turns)) == (["P1", "P2", "P3"], 3)


@pytest.mark.long
def test_an_outage_beyond_the_loops_patience_loses_nothing_that_was_written(project, tmp_path, cleanup):
    server = cleanup.enter_context(running_temporal(tmp_path / "temporal"))
    fleet = Fleet(project, server, cleanup)
    project.env["PERPETUUM_FLEET_PATIENCE"] = "30s"
    fleet.plan(1)
    fleet.machine("ant", "--slots", "2")
    with fleet.running("first_time('begun') and (write('early', 'early'), hold())") as runner:
        assert all_at_work(fleet, 1)
        server.kill()
        time.sleep(35)
        server.start()
        time.sleep(15)
        fleet.release()
        assert runner.wait(120) == 0
    assert (fleet.landed, fleet.show("early")) == (["P1"], "early")


def test_a_usage_limit_idles_only_its_machine(fleet):
    fleet.plan(3)
    script = """
        machine == "ant" and sys.exit("You've hit your usage limit. Try again in 2 hours.")
        hold()
    """
    limited = fleet.machine("ant")
    with fleet.running(script, workers=1) as runner:
        assert limited.says("This machine takes no job until")
        assert fleet.until(lambda state: state.machines.get("ant"))
        fleet.machine("bee")
        fleet.held(1)
        assert "ant takes no job until" in fleet.project.perpetuum("status")
        fleet.release()
        assert runner.wait(60) == 0
    assert (len(fleet.project.turns), fleet.loop.state.iterations, fleet.events(on.Waited)) == (4, 3, [])


@pytest.mark.parametrize("dead", ["nothing", "runner", "server"])
def test_cancel_ends_the_turns_on_other_machines_and_saves_what_they_had_written(fleet, dead, tmp_path, cleanup):
    if dead == "server":
        fleet.server = cleanup.enter_context(running_temporal(tmp_path / "temporal"))
    fleet.plan(3)
    fleet.machine("ant", "--slots", "2")
    with fleet.running("write(f'early-{item}', ''); hold()", workers=3) as runner:
        assert all_at_work(fleet, 2)
        if dead == "runner":
            runner.kill()
            runner.wait()
        if dead == "server":
            fleet.server.kill()
        fleet.project.perpetuum("cancel")
        assert runner.wait(60) == (-9 if dead == "runner" else 130)
    assert not fleet.agents_alive
    restored = [fleet.project.perpetuum("restore", each.label).strip() for each in fleet.events(on.SetAside)]
    saved = sorted(fleet.git("diff", "--name-only", "main", each) for each in restored)
    assert saved == [f"early-{item}" for item, _ in fleet.held(2)]
    assert (fleet.remote_refs, set(fleet.statuses.values())) == (["refs/heads/main"], {"pending"})


def test_a_worker_that_is_stopped_hands_its_turn_over_with_what_it_had_written(fleet):
    fleet.plan(1)
    leaving = fleet.machine("ant")
    with fleet.running("write(f'by-{machine}', ''); machine == 'ant' and hold()", workers=1) as runner:
        assert all_at_work(fleet, 1)
        leaving.process.terminate()
        assert leaving.process.wait(60) == 0
        assert not fleet.agents_alive
        fleet.machine("bee")
        assert runner.wait(60) == 0
    assert fleet.git("diff", "--name-only", "main", BRANCH).split() == ["P1.txt", "by-ant", "by-bee"]


def test_with_no_machine_status_says_how_to_start_one(fleet):
    fleet.plan(1)
    with fleet.running() as runner:
        assert fleet.until(lambda state: any(slot.job and slot.job.seen.command for slot in state.slots.values()))
        command = f"perpetuum worker --fleet {fleet.server.address} --repo {fleet.remote}"
        status = fleet.project.perpetuum("status")
        assert "No machine serves" in status and command in status
        assert command in fleet.project.perpetuum("doctor", exits=1)
        fleet.machine("ant")
        assert runner.wait(60) == 0


def test_a_loop_whose_server_never_comes_can_go_on_without_it(project, tmp_path, cleanup):
    fleet = Fleet(project, Temporal(tmp_path / "temporal"), cleanup)
    fleet.plan(2)
    with fleet.running() as runner:
        assert fleet.until(lambda state: any(slot.job and slot.job.seen.command for slot in state.slots.values()))
        project.perpetuum("config", "fleet", "")
        assert runner.wait(90) == 0
    assert (sorted(fleet.landed), len(project.turns), fleet.remote_refs) == (["P1", "P2"], 2, ["refs/heads/main"])


def test_work_that_cannot_be_handed_in_waits_for_the_remote(fleet):
    fleet.plan(1)
    fleet.machine("ant")
    with fleet.running("hold()") as runner:
        assert all_at_work(fleet, 1)
        away = fleet.remote.rename(fleet.remote.with_name("away"))
        fleet.release()
        assert fleet.until(lambda state: "ant cannot hand in its result" in state.slots[1].job.seen.trouble)
        away.rename(fleet.remote)
        assert runner.wait(60) == 0
    assert (fleet.landed, len(fleet.project.turns)) == (["P1"], 1)
