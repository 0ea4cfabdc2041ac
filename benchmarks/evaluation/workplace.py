"""Where one way works on one task: a new repository, and the programs that go first on its PATH."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from benchmarks.bench import GIT_CONFIG

CHECK = "pytest"
SECONDS_A_TEST = 5
MEMORY_KB = 2_000_000
IGNORED = "__pycache__/\n.pytest_cache/\n"
PYTEST = f"-m pytest -p no:hypothesispytest -p no:xdist --timeout={SECONDS_A_TEST}"
PYTHON_SETTINGS = ("PYTHONDONTWRITEBYTECODE=1", "PYTHONHASHSEED=0")
"""Without a seed, code that relies on the order of a set would pass by chance, and then seem to regress."""


class Workplace:
    def __init__(self, folder: Path) -> None:
        self.folder, self.repository, self.programs = folder, folder / "repository", folder / "bin"
        self.home = folder / "home"
        for each in (self.repository, self.programs, self.home):
            each.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(GIT_CONFIG)
        # An agent keeps the owner's home for its login. The code that it writes does not get that home.
        python = shlex.join(("env", f"HOME={self.home}", *PYTHON_SETTINGS, sys.executable))
        self.add_program(CHECK, f'ulimit -v {MEMORY_KB} 2>/dev/null\nexec {python} {PYTEST} "$@"')
        self.variables = {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": str(self.home / ".gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_STATE_HOME": str(folder / "state"),  # Or these loops would show on the owner's board.
        }

    def add_program(self, name: str, script: str) -> Path:
        program = self.programs / name
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return program

    def git(self, *arguments: str) -> str:
        return subprocess.check_output(("git", *arguments), cwd=self.repository, env=self.variables, text=True)

    def begin_with(self, files: Mapping[str, str]) -> str:
        """Returns the first commit."""
        self.git("init", "--quiet", "--initial-branch=main")
        for name, text in {**files, ".gitignore": IGNORED}.items():
            (self.repository / name).write_text(text)
        self.commit("Start")
        return self.git("rev-parse", "HEAD").strip()

    def commit(self, subject: str) -> None:
        self.git("add", "--all")
        if self.git("diff", "--cached", "--name-only"):
            self.git("commit", "--quiet", "--no-verify", f"--message={subject}")
