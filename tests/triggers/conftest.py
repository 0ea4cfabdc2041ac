import subprocess
from datetime import UTC, datetime

import pytest

from perpetuum.core.contract import Contract, Settings
from perpetuum.core.events import Heartbeat
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.triggers import secret
from tests.rig.project import project  # noqa: F401


class SetClock:
    time = datetime(2026, 3, 1, 12, tzinfo=UTC)

    def now(self):
        return self.time


@pytest.fixture(autouse=True)
def no_secret(monkeypatch):
    monkeypatch.delenv(secret.VARIABLE, raising=False)
    monkeypatch.setattr(secret, "_taken", {})


@pytest.fixture
def make_loop(tmp_path):
    def make(**settings):
        subprocess.run(["git", "init", "-q", tmp_path], check=True)
        loop = Loop(Place.around(tmp_path), "night", SetClock())
        loop.write_contract(Contract(name="night", task="t", settings=Settings(**settings), created_at=SetClock.time))
        loop.record(Heartbeat())
        return loop

    return make
