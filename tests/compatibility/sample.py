"""A sample is a repository with two unfinished loops, stored as text.

repository.txt     the branches and refs/perpetuum/, as a stream for `git fast-import`
git/               perpetuum's files in .git, less the locks and the private index; the webhook's queue is an SQL dump
owner/             .perpetuum/
uncommitted/       the owner's work in the checkout
shown.json         what `status --json` and `log --json` said of each loop
fields.json        the fields of every stored record, with their defaults and choices
every-field.jsonl  each record once more, with a value in every field
backlog/           from format 2 on, a second repository in the same form, with a loop of several workers
"""

import json
import shutil
import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

SAMPLES = sorted(Path(__file__).parent.glob("format-*"))
BACKLOGS = [each / "backlog" for each in SAMPLES[1:]]
LOOPS = ("shop", "parser")
WORDING = {"why", "activity", "needs_owner", "continue_with", "checkout", "elapsed_seconds"}
"""Of the status: what a later version or another machine may put differently."""
AGENT = """
    import subprocess, time
    if "- [ ] Item 6" in brief and (item := os.environ["PERPETUUM_ITEM"]):
        while item != "P1" and not (outside / "landing").exists():
            time.sleep(0.02)
        if item == "P6" and "Use tabs" not in brief:
            write("half.txt", "half")
            report("BLOCKED", "Half of P6", "Tabs or commas?")
        if "not on the branch" in brief:
            Path("right").unlink()
        elif item in ("P1", "P5"):
            write("left" if item == "P1" else "right", "")
        write(f"{item}.txt", item)
        report("COMPLETE", f"Do {item}")
    if "State its goal" in brief:
        answer(goal=["It sells"])
    if "Cut what this stage" in brief:
        answer(tickets=["List goods", "Take payments"])
    if role != "worker":
        answer(verdict="accept", reason="It is there")
    number = int(found(r"iteration (\\d+)"))
    if "proof.md" in brief:
        write(f"shop{number}.txt", "")
        prove("It ran")
        report("COMPLETE", "Build a part of the shop")
    tests, status = {2: ("one", ""), 3: ("two", ""), 6: ("", ""), 7: ("two", "")}.get(number, ("one two", "COMPLETE"))
    write("tests.txt", tests)
    write("parser.txt", f"version {number}\\n")
    if number == 1:
        subprocess.run("git commit -qm 'A commit of the agent' parser.txt", shell=True, check=True)
        report("IN_PROGRESS", "Parse fields", question="Tabs or commas?")
    report(status or "IN_PROGRESS", f"Step {number}")
"""


def furnish(project):
    """The contracts name the agent as a program on PATH."""
    program = project.outside / "agent"
    program.write_text(f"#!/bin/sh\nexec {project.agent(AGENT)[1]}\n")
    program.chmod(0o755)
    project.env |= {"PATH": f"{project.outside}:{project.env['PATH']}", "TZ": "UTC", "PERPETUUM_WEBHOOK_SECRET": "x"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def rebuild(sample, project):
    furnish(project)
    shutil.rmtree(project.root)
    project.root.mkdir()
    project.git("init", "-q", "-b", "main", "--object-format=sha1")
    stream = (sample / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=project.root, env=project.env, check=True)
    project.git("reset", "-q", "--hard")
    for source, target in (("git", ".git"), ("owner", ".perpetuum"), ("uncommitted", ".")):
        shutil.copytree(sample / source, project.root / target, dirs_exist_ok=True)
    (project.root / ".perpetuum/.gitignore").write_text("*\n")
    for dump in project.root.glob(".git/perpetuum/*/*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(".sqlite"))) as database:
            database.executescript(dump.read_text())
        dump.unlink()


def shown(project, name):
    status, log = (json.loads(project.perpetuum(view, "--json", "--name", name)) for view in ("status", "log"))
    return {"status": {key: value for key, value in status.items() if key not in WORDING}, "log": log}
