import json
import shlex
import subprocess

import pytest

from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import MAIN, PYTHON, Project


def put_programs(folder):
    folder.mkdir(parents=True, exist_ok=True)
    commands = {"perpetuum": f"{PYTHON} -I {shlex.quote(str(MAIN))}", "python": PYTHON}
    for name, command in (commands | {tool: f"{PYTHON} -m {tool}" for tool in ("pytest", "mypy", "ruff")}).items():
        if not (folder / name).exists():
            (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / name).chmod(0o755)


class Reader(Project):
    """Has ~/project, programs in ~/.local/bin, and a scripted agent named in perpetuum.toml."""

    def __init__(self, folder):
        super().__init__(folder)
        self.root = self.root.rename(self.outside / "project")
        put_programs(self.outside / ".local/bin")
        self.env["PATH"] = f"{self.outside}/.local/bin:{self.env['PATH']}"

    def hires(self, script, files=(), settings=""):
        toml = f"agent_command = {json.dumps(self.agent(script)[1])}\n{settings}"
        self.commit({"perpetuum.toml": toml, "test_it.py": "def test_it():\n    pass\n", **dict(files)})

    def types(self, line, exits=0, cwd=None, env=None):
        argv = ["/bin/sh", "-c", line] if isinstance(line, str) else line
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 300}
        done = subprocess.run(argv, cwd=cwd or self.root, env=env or self.env, **options)
        assert done.returncode == exits, f"{line}\n{done.stdout}{done.stderr}"
        return done.stdout

    @property
    def log(self):
        return json.loads(self.perpetuum("log", "--json"))


@pytest.fixture
def reader(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def red_desk(desk):
    """The real hosts, and a project whose one test passes once the file `cure` exists."""
    put_programs(desk.bin)
    (desk.repo / "test_it.py").write_text("import os\n\n\ndef test_it():\n    assert os.path.exists('cure')\n")
    desk.must("sh", "-c", "git add -A && git commit -qm 'Add a test'")
    return desk
