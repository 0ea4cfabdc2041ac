import os
import subprocess
import sys

import pytest

from tests.endurance import SCENARIOS, UNAVAILABLE
from tests.rig import REPOSITORY
from tests.rig.programs import OWN_ENVIRONMENT


# tests/session compacts a session on each host too, and tests/fleet has each fault of a fleet by itself.
@pytest.mark.parametrize(
    "scenario",
    [pytest.param(each, marks=pytest.mark.long) if each in ("compaction", "fleet") else each for each in SCENARIOS],
)
def test_the_short_form(scenario):
    # A scenario makes its own home, once it has installed the hosts.
    command = [sys.executable, "-m", "tests.endurance", scenario]
    done = subprocess.run(
        command, cwd=REPOSITORY, env=OWN_ENVIRONMENT, stdin=subprocess.DEVNULL, text=True, capture_output=True
    )
    if done.returncode == UNAVAILABLE and os.environ.get("CI", "").lower() not in ("true", "1"):
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stdout + done.stderr
