"""The real hosts on machines of a fleet, each with a login of its own."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.modes.test_on_hosts import judged
from tests.parallel.test_on_hosts import finishing, item_of, run
from tests.rig import Say, Shell, until
from tests.rig.fixtures import mainly_on
from tests.rig.machine import Machine
from tests.rig.temporal import running_temporal
from tests.rig.toolchains import temporal_program


class Desks:
    """The loop's desk has no login."""

    def __init__(self, make_desk, cleanup):
        self._make_desk, self._cleanup, self.owners = make_desk, cleanup, make_desk(ANTHROPIC_API_KEY=None)
        self.server = cleanup.enter_context(running_temporal(self.owners.root / "temporal"))
        self.remote = str(self.owners.root / "shop.git")
        self.owners.must("sh", "-c", f"git clone -q --bare . {self.remote} && git remote add origin {self.remote}")

    def machine(self, *options, **how):
        desk = self._make_desk(**how)
        machine = Machine(desk.home, ("--fleet", self.server.address, "--repo", self.remote, *options), desk.env)
        self._cleanup.callback(lambda: print(machine.output))
        self._cleanup.callback(machine.start().lose_power)
        return machine

    def run(self, host, items, *options):
        return run(self.owners, host, items, "--fleet", self.server.address, *options)


@pytest.fixture(scope="session")
def installed_temporal():
    """Before a test loses the network."""
    return temporal_program()


@pytest.fixture
def desks(installed_temporal, make_desk, cleanup):
    return Desks(make_desk, cleanup)


@mainly_on("claude")
def test_two_machines_work_at_once_and_a_consent_is_asked_for_and_used_once(host, desks, model):
    together, said_yes = threading.Barrier(2, timeout=100), threading.Event()
    machines = [desks.machine("--name", name) for name in ("ant", "bee")]

    def policy(request):
        if not (request.after_tool or said_yes.is_set()):
            together.wait()
        if item_of(request) == "P1" or (said_yes.is_set() and request.after_tool):
            return finishing(request)
        return Say("I may not push.") if request.after_tool else Shell(f"touch P2 && {push}")

    push, model.policy = "git push origin HEAD:refs/heads/release", judged(policy)
    status, output = desks.run(host, 2)
    assert [unit["status"] for unit in status["plan"]] == ["done", "pending"], output
    assert [each["action"] for each in status["open_questions"]] == [push]
    assert "release" not in desks.owners.must("git", "ls-remote", "origin")
    assert all("handed in" in each.output for each in machines) and status["tokens"] > 0

    desks.owners.must("perpetuum", "answer", "Q1", "yes")
    said_yes.set()
    desks.owners.must("perpetuum", "run", timeout=240)
    assert json.loads(desks.owners.must("perpetuum", "status", "--json"))["reason"] == "completed"
    assert host == "codex" or "release" in desks.owners.must("git", "ls-remote", "origin")  # Its sandbox forbids it.


def test_turns_that_never_end_share_one_budget_across_machines(desks, model):
    desks.machine("--name", "ant"), desks.machine("--name", "bee")
    model.policy = lambda request: Shell("true", input_tokens=40_000)
    status, output = desks.run("claude", 4, "--judge", "never", "--max-cost", "2")
    assert status["reason"] == "max_cost", output
    one_call = status["cost_usd"] / (status["tokens"] / 40_000)
    assert 2 <= status["cost_usd"] <= 2 + 2.1 * one_call


def test_what_a_lost_machine_had_spent_counts(desks, model):
    doomed, is_stuck, is_gone = desks.machine("--name", "ant"), threading.Event(), threading.Event()

    def policy(request):
        if is_gone.is_set():
            return finishing(request)
        if not request.after_tool:
            return Shell("true", input_tokens=70_000)
        is_stuck.set()
        is_gone.wait(100)
        return Say("Too late.")

    def has_reported():
        (job,) = desks.server.ask("workflow", "list")
        (pending,) = desks.server.ask("workflow", "describe", "-w", job["execution"]["workflowId"])["pendingActivities"]
        return pending["heartbeatDetails"][0]["spend"]["tokens"]

    model.policy, desks.owners.env["PERPETUUM_FLEET_PATIENCE"] = policy, "6s"
    with ThreadPoolExecutor() as pool:
        night = pool.submit(desks.run, "claude", 1, "--judge", "never")
        assert is_stuck.wait(100) and until(has_reported, 60)
        doomed.lose_power()
        is_gone.set()
        desks.machine("--name", "bee")
        status, output = night.result()
    assert status["reason"] == "completed", output
    assert 70_000 < status["tokens"] < 140_000


@pytest.mark.long
def test_a_machine_that_insists_on_the_sandbox_grants_only_its_own_allowances(host, srt_folder, desks, model):
    machine = desks.machine("--sandbox", path=str(srt_folder))
    desks.owners.env["PATH"] += f":{srt_folder}"
    (wanted := desks.owners.root / "wanted").mkdir()

    def policy(request):
        return finishing(request) if request.after_tool else Shell(f"touch ~/stray {wanted}/stray; touch P1")

    model.policy = policy
    status, output = desks.run(host, 1, "--judge", "never", "--sandbox", "--allow-write", str(wanted))
    assert status["reason"] == "completed", output
    assert not (machine.home / "stray").exists() and not (wanted / "stray").exists()


@pytest.mark.long
def test_a_machine_that_is_not_logged_in_needs_the_owner(desks):
    desks.machine("--name", "ant", ANTHROPIC_API_KEY=None)
    desks.run("claude", 1, "--judge", "never", "--detach")
    assert desks.owners.awaits(lambda now: any("ant takes no job" in each["text"] for each in now["needs_owner"]))
