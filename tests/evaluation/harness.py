"""Runs the evaluation as its script does, and reads the table."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.rig import REPOSITORY

AGENT = """\
import json, os, sys
from pathlib import Path
role, brief = os.environ["PERPETUUM_ROLE"], sys.stdin.read()
count = len((Path.cwd().parent / "calls").read_text())
files = {files!r}

def write(which, old="", new=""):
    for name, text in files[which].items():
        assert old in text
        Path(name).write_text(text.replace(old, new))

def say(status):
    print(f"---PERPETUUM_STATUS---\\nSTATUS: {{status}}\\nSUMMARY: Work\\n---END_PERPETUUM_STATUS---")
    sys.exit()

if role == "judge":
    print(json.dumps({{"verdict": "accept", "reason": "It is sound."}}))
    sys.exit()
"""


def scripted(folder: Path, task, script):
    """The option for an agent that has `write("solution" or "start")`, `say(status)` and its call's `count`."""
    files = {"start": task.files, "solution": task.solution}
    (folder / "agent.py").write_text(AGENT.format(files=files) + script)
    return f"--agent-command={shlex.join((sys.executable, '-IS', str(folder / 'agent.py')))}"


def evaluate(*arguments, env=None):
    env = env or {name: value for name, value in os.environ.items() if name != "CI"}
    command = (sys.executable, "-m", "benchmarks.evaluation", *arguments)
    return subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def rows(done, task):
    """By way: visible passed, hidden passed, false "done", regressions, calls and ending."""
    lines = ([cell.strip() for cell in line.strip("|").split("|")] for line in done.stdout.splitlines())
    return {cells[1]: tuple(cells[2:]) for cells in lines if cells[0] == task}
