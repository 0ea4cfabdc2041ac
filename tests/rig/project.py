"""A real repository, the real command line, and an agent that is a small script."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rig.desk import until_status
from tests.rig.programs import REPOSITORY

MAIN = REPOSITORY / "perpetuum" / "__main__.py"
PYTHON = f"{shlex.quote(sys.executable)} -B"


class Project:
    def __init__(self, folder):
        self.root, self.outside = folder / "repo", folder / "outside"
        self.root.mkdir()
        self.outside.mkdir()
        (self.outside / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.env = {"HOME": str(self.outside), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self.git("init", "-q", "-b", "main")
        self.commit({"README.md": "demo\n"})

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.root, env=self.env, text=True).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))
        self.git("add", "-A")
        self.git("commit", "-qm", "The owner's work")

    def subjects(self, revisions="HEAD"):
        """Of the loop's commits, oldest first."""
        return self.git("log", "--reverse", "--format=%s", "--grep=Perpetuum-Loop", revisions).splitlines()

    def agent(self, script):
        """The options for an agent that runs `script` with the names of agent.py."""
        path = self.outside / "agent.py"
        path.write_text(Path(__file__).with_name("agent.py").read_text() + textwrap.dedent(script))
        return "--agent-command", f"{PYTHON} {shlex.quote(str(path))}"

    def acp_agent(self, script):
        """The options for an agent whose `turn` is in `script`, with the names of acp_agent.py."""
        path, start = self.outside / "acp_agent.py", Path(__file__).with_name("acp_agent.py").read_text()
        path.write_text(f"{start}{textwrap.dedent(script)}\nserve(turn)\n")
        return "--agent-acp", f"{PYTHON} {shlex.quote(str(path))}"

    def start(self, *arguments):
        command = [sys.executable, "-I", MAIN, *arguments]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.root, env=self.env, text=True, **pipes)

    @contextmanager
    def running(self, *arguments):
        """A command that goes on by itself. It is ended afterwards, whatever the test did."""
        with self.start(*arguments) as process:
            try:
                yield process
            finally:
                process.terminate()

    def perpetuum(self, *arguments, exits=0):
        with self.running(*arguments) as process:
            output = process.communicate(timeout=120)[0]
        assert process.returncode == exits, output
        return output

    @property
    def status(self):
        return json.loads(self.perpetuum("status", "--json"))

    def awaits(self, **fields):
        reached = until_status(self.root, lambda: self.status, lambda status: fields.items() <= status.items())
        assert reached, f"{fields} not in {self.status}"

    @property
    def turns(self):
        """The role, brief and process id of each turn so far."""
        log = self.outside / "turns.jsonl"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []

    def briefs(self, words):
        return [turn["brief"] for turn in self.turns if words in turn["brief"]]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
