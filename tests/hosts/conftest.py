import itertools

import pytest

from perpetuum.execution.local import LocalExecutor
from perpetuum.hosts.base import Call
from perpetuum.system.clock import SystemClock
from tests.rig.fixtures import *  # noqa: F403


@pytest.fixture
def make_call(tmp_path):
    numbers = itertools.count()

    def make(cwd=tmp_path, brief="Do the task.", role="worker", **options):
        folder = tmp_path / f"call-{next(numbers)}"
        folder.mkdir()
        (folder / "brief").write_text(brief)
        options = {"turn_timeout": 60, **options}
        return Call(role, folder / "brief", cwd, folder / "evidence", LocalExecutor(), SystemClock(), **options)

    return make
