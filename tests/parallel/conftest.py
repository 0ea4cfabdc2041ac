import json
import textwrap

import pytest

from perpetuum.execution.process import started_at
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.rig import until
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import PYTHON, project  # noqa: F401

BRANCH = "perpetuum/night"
PYTEST = f"{PYTHON} -m pytest -q -p no:cacheprovider"
PRELUDE = '''
import subprocess, time

item = os.environ.get("PERPETUUM_ITEM", "")


def until(condition):
    while not condition():
        time.sleep(0.02)


def meet(name, count):
    """Returns once so many items have come here."""
    (outside / f"{name}-{item}").touch()
    until(lambda: len(list(outside.glob(f"{name}-*"))) >= count)


def landed(key):
    log = subprocess.check_output(["git", "log", "perpetuum/night"], text=True)
    return f"Perpetuum-Item: {key}\\n" in log


def finish():
    write(f"{item}.txt", item)
    report("COMPLETE", f"Do {item}")
'''


class Backlog:
    def __init__(self, project):  # noqa: F811
        self.project, self.outside, self.git = project, project.outside, project.git

    def plan(self, count, after=None, mode="backlog"):
        """Items P1 to Pn. `after` maps an item's number to those that it depends on."""
        tasks = [
            {"id": n, "title": f"Item {n}", "status": "pending", "dependencies": (after or {}).get(n, [])}
            for n in range(1, count + 1)
        ]
        (self.outside / "tasks.json").write_text(json.dumps({"tasks": tasks}))
        self.project.perpetuum("import", str(self.outside / "tasks.json"), "--mode", mode, "--name", "night")

    def command(self, script, *options, workers=2, check="true"):
        agent = self.project.agent(PRELUDE + textwrap.dedent(script) + "\nfinish()\n")
        return (
            "run",
            "--name",
            "night",
            "--workers",
            str(workers),
            "--judge",
            "never",
            "--check",
            check,
            *agent,
            *options,
        )

    def run(self, script="", *options, exits=0, **how):
        return self.project.perpetuum(*self.command(script, *options, **how), exits=exits)

    def running(self, script="", *options, **how):
        return self.project.running(*self.command(script, *options, **how))

    @property
    def loop(self):
        return Loop(Place.around(self.project.root), "night", SystemClock())

    def until(self, condition):
        loop = self.loop
        return until(lambda: condition(loop.state), 60)

    def events(self, kind):
        return [entry.event for entry in self.loop.entries() if isinstance(entry.event, kind)]

    @property
    def landed(self):
        return self.git("log", "--reverse", "--format=%(trailers:key=Perpetuum-Item,valueonly)", BRANCH).split()

    @property
    def statuses(self):
        return {unit.id: unit.status for unit in self.loop.state.plan.units}

    @property
    def tips(self):
        return self.git("rev-list", "--walk-reflogs", BRANCH).split()

    @property
    def branches(self):
        return self.git("branch", "--format=%(refname:short)", "--list", "perpetuum/night.*").split()

    @property
    def worktrees(self):
        return len(self.git("worktree", "list").splitlines())

    @property
    def agents_alive(self):
        return [turn["pid"] for turn in self.project.turns if started_at(turn["pid"])]

    def briefs(self, item):
        return [each for each in self.project.briefs(f"only on {item}") if f"only on {item}:" in each]

    def show(self, path, revision=BRANCH):
        return self.git("show", f"{revision}:{path}")


@pytest.fixture
def backlog(project):  # noqa: F811
    return Backlog(project)
