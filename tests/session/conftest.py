import json

import pytest

from tests.rig.desk import until_status
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.worker import Worker

PREFIX = {"claude": "/perpetuum:", "codex": "$perpetuum:"}


def fits(status, fields):
    return all(
        value(status.get(key) or 0) if callable(value) else status.get(key) == value for key, value in fields.items()
    )


class Owner:
    """Someone with the plugin installed in one host."""

    def __init__(self, desk, host):
        self.desk, self.host, self.prefix = desk, host, PREFIX[host]
        desk.install(host)

    def script(self, *arguments, **keywords):
        self.desk.model.policy = worker = Worker(*arguments, **keywords)
        return worker

    def types(self, command, *flags, timeout=300):
        return self.desk.prompt(self.host, self.prefix + command, *flags, timeout=timeout)

    @property
    def status(self):
        done = self.desk.run("perpetuum", "status", "--json")
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def has(self, **fields):
        return fits(self.status, fields)

    def awaits(self, seconds=90, **fields):
        reached = until_status(self.desk.repo, lambda: self.status, lambda status: fits(status, fields), seconds)
        assert reached, f"{fields} not in {self.status}"

    def git(self, *arguments):
        return self.desk.must("git", *arguments).strip()

    @property
    def subjects(self):
        return self.git("log", "--reverse", "--format=%s").splitlines()[1:]

    def commit(self, files):
        for name, text in files.items():
            (self.desk.repo / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "--amend", "--no-edit", "-q")


@pytest.fixture
def owner(desk, host):
    return Owner(desk, host)
