"""One backlog on three machines, each in a network namespace, while machines, the loop and the server go away."""

import os
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from itertools import cycle, islice

from perpetuum.core import events as on
from tests.endurance.ground import NAME, UNBRAKED
from tests.endurance.switch import HUB, own_network
from tests.endurance.workers import AGENT, CHECK, KINDS, Night
from tests.rig.desk import until
from tests.rig.machine import Machine
from tests.rig.programs import programs
from tests.rig.temporal import running_temporal
from tests.rig.toolchains import temporal_program

PATIENCE_SECONDS = 6
REMOTE = f"git://{HUB}/shop.git"
SLOW_AGENT = 'echo "$PERPETUUM_ITEM" >> "$HOME/../turns"; sleep 2\n' + AGENT
ITEMS_BETWEEN_FAULTS = 4
STUCK_SECONDS = 300

temporal_program(), programs()  # The installers need the real environment, which the ground replaces.


def run(ground):
    total = ground.size(28, 100)
    with ExitStack() as cleanup:
        fleet = Fleet(ground, cleanup)
        night = fleet.night
        night.plan(ground.random.sample(list(islice(cycle((*KINDS, *["plain"] * 7)), total)), total))
        fleet.start_loop()
        faults = (fleet.kill_a_machine, fleet.cut_off_a_machine, fleet.restart_the_server, fleet.kill_the_loop)
        counts = Counter()
        for done, fault in zip(range(2, total - 5, ITEMS_BETWEEN_FAULTS), cycle(faults), strict=False):
            fleet.await_items(done)
            time.sleep(ground.random.random())
            fault()
            counts[fault.__doc__] += 1
        fleet.await_items(total)
        night.said = fleet.runner.wait().output[-3000:]
        night.check()
        night.check_the_end()
        assert night.repo.sh("git ls-remote --refs origin 'refs/perpetuum*'") == ""
        assert not any(map(_agents_on, fleet.machines)), "an agent has outlived its job"
    iterations, turns = night.state.iterations, len((ground.root / "turns").read_text().split())
    assert turns - iterations <= 2 * sum(counts.values()), "a fault has cost more than the turns of one machine"
    yield "items", total
    yield from counts.items()
    yield "items sent back", len(night.repo.events(on.SentBack))
    yield "tips, all of which pass", len(night.green)
    yield "iterations", iterations
    yield "turns lost", turns - iterations


def _agents_on(machine):
    return [each for each in machine.processes if "PERPETUUM_ITEM" in each.info["environ"]]


class Fleet:
    def __init__(self, ground, cleanup):
        switch = cleanup.enter_context(own_network())
        self._random, self._switch, home = ground.random, switch, ground.root / "home"
        os.environ["PERPETUUM_FLEET_PATIENCE"] = f"{PATIENCE_SECONDS}s"
        self.server = cleanup.enter_context(running_temporal(ground.root / "temporal", HUB))
        repo = ground.repository("echo 0 > list")
        repo.sh(f"git clone -q --bare . '{ground.root}/shop.git'; git remote add origin {REMOTE}")
        serving = (f"--listen={HUB}", f"--base-path={ground.root}", "--export-all", "--enable=receive-pack")
        daemon = subprocess.Popen(["git", "daemon", *serving], stderr=subprocess.DEVNULL, start_new_session=True)
        cleanup.callback(os.killpg, daemon.pid, signal.SIGKILL)
        self.night, self.machines = Night(repo, ground.script("agent", SLOW_AGENT), home), []
        for name in ("ant", "bee", "cat"):
            options = ("--fleet", self.server.address, "--repo", REMOTE, "--slots", "2")
            self.machines.append(machine := Machine(ground.root / name, options, {}, switch.add(name)))
            (machine.home / "kinds").symlink_to(home / "kinds")
            cleanup.callback(machine.start().lose_power)

    def start_loop(self):
        options = ("--workers", 6, "--fleet", self.server.address, "--check", CHECK, *UNBRAKED[:4])
        self.runner = self.night.repo.start("run", "--name", NAME, *options, "--agent-command", self.night.agent)

    def await_items(self, count):
        def are_done():
            return self.runner.poll() or sum(unit.status == "done" for unit in self.night.state.plan.units) >= count

        assert until(are_done, STUCK_SECONDS, 0.5), self.night.repo.perpetuum("status")
        assert self.runner.status in (None, 0), self.runner.output[-3000:]

    def kill_a_machine(self):
        """kills of a machine"""
        (machine := self._busy_machine()).lose_power()
        machine.start()

    def cut_off_a_machine(self):
        """partitions"""
        with self._switch.without(self._busy_machine().name):
            time.sleep(3 * PATIENCE_SECONDS)

    def restart_the_server(self):
        """restarts of Temporal"""
        self.server.kill()
        time.sleep(self._random.uniform(0, 2 * PATIENCE_SECONDS))
        self.server.start()

    def kill_the_loop(self):
        """kills of the loop"""
        if not self.runner.poll():
            os.kill(self.runner.pid, signal.SIGKILL)
            self.runner.wait()
            time.sleep(self._random.uniform(0, PATIENCE_SECONDS))
            self.start_loop()

    def _busy_machine(self):
        def at_work():
            return [each for each in self.machines if _agents_on(each)]

        return self._random.choice(until(at_work, 30) or self.machines)
