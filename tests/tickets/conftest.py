import json
import shlex

import pytest

from tests.parallel.conftest import Backlog
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import project  # noqa: F401


class Tracker(Backlog):
    """A backlog whose tickets are a file that a command prints."""

    @property
    def source(self):
        return f"command:cat {shlex.quote(str(self.outside / 'tickets.json'))}"

    def lists(self, *tickets):
        """A number stands for a plain ticket."""
        whole = [{"number": each, "title": f"Ticket {each}"} if isinstance(each, int) else each for each in tickets]
        (draft := self.outside / "draft").write_text(json.dumps(whole))
        draft.replace(self.outside / "tickets.json")

    def command(self, script, *options, source=None, **how):
        return super().command(script, "--tickets", source or self.source, *options, **how)


@pytest.fixture
def tracker(project):  # noqa: F811
    return Tracker(project)
