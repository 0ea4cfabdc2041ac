import subprocess
from datetime import UTC, datetime

import pytest

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.events import Heartbeat, Planned
from perpetuum.core.plan import new_units
from perpetuum.steering.sync import sync
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place

NOW = datetime(2026, 3, 1, tzinfo=UTC)


class StillClock:
    def now(self):
        return NOW


class Desk:
    """A loop as its owner sees it."""

    def __init__(self, root, mode, titles):
        subprocess.run(["git", "init", "-q", root], check=True)
        self.loop = loop = Loop(Place.around(root), "night", StillClock())
        loop.write_contract(Contract(name="night", task="t", settings=Settings(mode=mode), created_at=NOW))
        loop.record(Heartbeat(), Planned(units=new_units(loop.state.plan, titles)))
        sync(loop)

    def path(self, name):
        return self.loop.owner_folder / f"{name}.md"

    def read(self, name):
        return self.path(name).read_text()

    def save(self, name, text):
        self.path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        sync(self.loop)

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.save(name, self.read(name).replace(old, new, 1))

    def type(self, *lines):
        self.edit("inbox", "## Pending\n", "## Pending\n" + "".join(f"{line}\n" for line in lines))

    @property
    def state(self):
        return self.loop.state

    @property
    def plan(self):
        return [f"{unit.id} {unit.status}" for unit in self.state.plan.units]


@pytest.fixture
def make_desk(tmp_path):
    return lambda mode="task", titles=("Parse dates", "Parse quotes", "Write docs"): Desk(tmp_path, mode, titles)


@pytest.fixture
def desk(make_desk):
    return make_desk()
