import textwrap
from pathlib import Path

import pytest

from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.cli.conftest import perpetuum  # noqa: F401
from tests.parallel.conftest import backlog  # noqa: F401
from tests.rig.project import project  # noqa: F401

BRANCH = "perpetuum/night"
THREE_FILES = """
    name = next((each for each in "abc" if first_time(each)), "again")
    write(f"{name}.txt", f"{name}\\n")
    report("IN_PROGRESS" if name in "ab" else "COMPLETE", f"Add {name}")
"""
CHECK = "test -e c.txt && ! { test -e a.txt && test -e enemy.txt; }"


class Night:
    """A loop that adds a.txt, b.txt and c.txt, one in each iteration."""

    def __init__(self, project):  # noqa: F811
        self.project, self.git, self.root = project, project.git, project.root

    def run(self, *options, script=THREE_FILES, check=CHECK, exits=0):
        agent = self.project.agent(textwrap.dedent(script))
        start = ("run", "Add three files", "--name", "night", "--judge", "never", "--check", check)
        self.project.perpetuum(*start, *agent, *options, exits=exits)
        return self

    @property
    def loop(self):
        return Loop(Place.around(self.root), "night", SystemClock())

    def there(self, *arguments):
        """Git in the loop's own checkout."""
        return self.git("-C", str(self.loop.place.root), *arguments)

    def files(self, revision):
        return self.git("ls-tree", "--name-only", revision).split()

    def hook(self, name, script):
        (path := Path(self.root, ".git/hooks", name)).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)


@pytest.fixture
def night(project):  # noqa: F811
    return Night(project)
