import textwrap
from contextlib import ExitStack

import pytest

from tests.parallel.conftest import Backlog
from tests.rig import until
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.machine import Machine
from tests.rig.project import project  # noqa: F401
from tests.rig.temporal import running_temporal

PRELUDE = """
machine = Path.home().name


def hold(name="go"):
    (outside / f"held-{item}-{machine}").touch()
    until((outside / name).exists)
"""


class Fleet(Backlog):
    def __init__(self, project, server, cleanup):  # noqa: F811
        super().__init__(project)
        self.server, self.remote, self._cleanup = server, self.outside.parent / "shop.git", cleanup
        self.git("clone", "-q", "--bare", ".", str(self.remote))
        self.git("remote", "add", "origin", str(self.remote))

    def machine(self, name, *options, address=None, **env):
        where = ("--fleet", address or self.server.address, "--repo", str(self.remote))
        machine = Machine(self.outside.parent / name, (*where, *options), env).start()
        self._cleanup.callback(lambda: print(machine.output))
        self._cleanup.callback(machine.lose_power)
        return machine

    def be_impatient(self):
        """A machine counts as lost after a few seconds."""
        self.project.env["PERPETUUM_FLEET_PATIENCE"] = "6s"

    def command(self, script, *options, **how):
        return super().command(PRELUDE + textwrap.dedent(script), "--fleet", self.server.address, *options, **how)

    def held(self, count):
        """For each item the machines on which its agent has called `hold`, once there are so many calls."""
        assert until(lambda: len(list(self.outside.glob("held-*"))) >= count, 90)
        return sorted(tuple(path.name.split("-")[1:]) for path in self.outside.glob("held-*"))

    def release(self, name="go"):
        (self.outside / name).touch()

    @property
    def remote_refs(self):
        return self.git("ls-remote", "--refs", "origin").split()[1::2]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has a repository, and so a queue, of its own."""
    with running_temporal(tmp_path_factory.mktemp("temporal")) as running:
        yield running


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def fleet(project, server, cleanup):  # noqa: F811
    return Fleet(project, server, cleanup)
