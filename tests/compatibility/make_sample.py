"""Adds a sample, after a change to what is stored: python -m tests.compatibility.make_sample format-2

A sample that has been released is never changed or made again.
"""

import json
import multiprocessing
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from perpetuum.cli.context import Context
from perpetuum.cli.main import execute
from perpetuum.core import events as on
from perpetuum.core.assurance import Assurance
from perpetuum.core.jobs import Job, Rest, Whereabouts
from perpetuum.core.pull_requests import PullRequest
from perpetuum.core.turn import Absence, OpenCall, Outage, Spend
from perpetuum.core.undoing import Drop
from perpetuum.core.work import Question
from perpetuum.system.clock import SystemClock
from perpetuum.triggers.deliveries import Deliveries
from tests.compatibility import records
from tests.compatibility.sample import LOOPS, free_port, furnish, rebuild, shown
from tests.rig import REPOSITORY
from tests.rig.project import Project

CHECK = """\
for name in $(cat tests.txt); do cases="$cases<testcase name='$name'/>"; done
echo "<testsuite>$cases<testcase name='zero'/></testsuite>" | tee run.log > results.xml
"""
SLOW_LANDING = """\
journal=~/../repo/.git/perpetuum/night/journal.jsonl
case $PWD in */night) if [ -e P1.txt ]; then
    touch ~/landing
    until [ "$(grep -c '"Left"' "$journal")" -ge 6 ]; do sleep 0.05; done
fi ;; esac
! { [ -e left ] && [ -e right ]; }
"""
"""The first landing waits for all the other items, so that they form one batch, which fails."""
HOOK = "#!/bin/sh\n! grep -q 'version 4' parser.txt\n"
LEFT_OUT = shutil.ignore_patterns(
    "tool-paths.json", ".*", "check-*.log", "*lock", "index", "scratch", "agent", "judge_*", "*.sqlite", "runs"
)


class Earlier(SystemClock):
    """So that the sample is in the past for whoever opens it."""

    by = datetime.now(UTC) - datetime(2025, 1, 1, tzinfo=UTC)

    def now(self):
        return super().now() - self.by


def perpetuum(*arguments, exits=0):
    """In a process of its own, which is gone afterwards."""
    process = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(execute(arguments, Context(clock=Earlier())))
    )
    process.start()
    process.join()
    assert process.exitcode == exits, arguments


def live(project):
    files = {"check.sh": CHECK, "tests.txt": "one", "parser.txt": "", ".gitignore": "*.log\nresults.xml\n"}
    project.commit(files)
    agent = ("--agent-command", "agent")
    perpetuum("run", "Build a shop", "--name", "shop", "--mode", "deliver", "--max-iterations", "1", *agent, exits=3)

    (project.root / "notes.txt").write_text("Not yet committed.\n")
    (project.root / "parser.txt").write_text("The owner's start.\n")
    (hook := project.root / ".git/hooks/pre-commit").write_text(HOOK)
    hook.chmod(0o755)
    gate = (
        "--check",
        "sh check.sh",
        "--junit",
        "results.xml",
        "--protect",
        "*.log",
        "--repairs",
        "1",
        "--no-clean-copy",
    )
    news = ("--when", "true", "--notify-command", "cat >> ~/notices.jsonl")
    perpetuum("tick", "Write a parser", "--name", "parser", "--judge", "never", *gate, *news, *agent)
    for command in ("pause", "config max_iterations 6", "resume"):
        perpetuum(*command.split())
    loop = Context(clock=Earlier()).loop("parser")
    # What only a host, a crash or a long wait brings about.
    consent = Question(id="Q1", text="May the agent run this (push)? git push", action="git push")
    loop.record(on.Asked(question=consent), on.Answered(id="Q1", text="yes", granted=True), on.ConsentUsed(id="Q1"))
    loop.record(on.TurnDropped(outage=True), on.Heartbeat(), on.Woke(), on.Compacted(), on.Lost())
    loop.record(on.Called(call=OpenCall(host="claude", evidence="evidence/1/agent")), on.Spent(spend=Spend()))
    absence = Absence(outage=Outage(kind="usage_limit", message="Limit reached"), until=Earlier().now())
    loop.record(on.Unavailable(agent="claude", absence=absence, stand_in="codex"), on.Returned(agent="claude"))
    loop.record(on.Warned(text="A warning."), on.Assured(assurance=Assurance(tree=loop.state.origin.code)))
    with closing(Deliveries(loop.folder / "webhook.sqlite", 0)) as queue:
        for name in ("first", "second", "third"):
            queue.add(name, f"The {name} event")
    perpetuum("run", "--webhook", free_port(), exits=3)
    perpetuum("prune", "--keep", "4")
    loop.record(on.StopRequested())
    perpetuum("nudge", "Keep it short")
    with (loop.owner_folder / "inbox.md").open("a") as inbox:
        inbox.write("A line that is not yet read\n")
    last = next(loop.folder.glob("notices/ended-*.sent"))
    last.rename(last.with_suffix(".json"))


def live_backlog(project):
    project.commit({"check.sh": SLOW_LANDING})
    (project.root / "notes.txt").write_text("Not yet committed.\n")
    task = "".join(f"- [ ] Item {number}\n" for number in range(1, 7))
    gate = ("--check", "sh check.sh", "--judge", "never", "--agent-command", "agent")
    perpetuum("run", task, "--name", "night", "--mode", "backlog", "--workers", "6", *gate, exits=5)
    loop = Context(clock=Earlier()).loop("night")
    kept = {each["unit"]: each["iteration"] for each in shown(project, "night")["log"] if each["outcome"] == "kept"}
    perpetuum("drop", str(kept["P2"]))
    project.git("-C", str(loop.place.root), "revert", "--no-edit", "HEAD")
    perpetuum("status")
    perpetuum("drop", str(kept["P3"]), "Use", "the", "standard", "library")
    # What only a forge, or a drop beside a running loop, brings about.
    loop.record(on.DropRequested(drop=Drop(iteration=kept["P1"], item="P1")))
    loop.record(on.DropRefused(iteration=kept["P1"], why="Later work conflicts."))
    where = {"url": "https://forge.example/shop/pulls/1", "branch": "perpetuum/night", "base": "main"}
    pull = PullRequest(number=1, commit=project.git("rev-parse", "perpetuum/night"), at=Earlier().now(), **where)
    loop.record(on.HandedOver(pull=pull), on.PullChanged(pull=pull.model_copy(update={"state": "closed"})))
    # What only a fleet brings about.
    slot, rest = loop.in_slot(1), Rest(why="usage limit: Try again later.", until=Earlier().now())
    job = Job(id="night/7", server="localhost:7233", remote="", order=pull.commit, tree=pull.commit, terms="")
    seen = Whereabouts(machine="ant", stage="working")
    slot.record(on.JobSent(job=job), on.JobSeen(seen=seen), on.JobClosed(machine="ant", rest=rest))


def store(project, sample):
    root = project.root
    shutil.copytree(root / ".git/perpetuum", sample / "git/perpetuum", ignore=LEFT_OUT)
    shutil.copytree(root / ".perpetuum", sample / "owner", ignore=LEFT_OUT)
    (sample / "uncommitted").mkdir()
    shutil.copy(root / "notes.txt", sample / "uncommitted")
    (sample / "repository.txt").write_text(project.git("fast-export", "--all") + "\n")
    for queue in root.glob(".git/perpetuum/*/webhook.sqlite"):
        with closing(sqlite3.connect(queue)) as database:
            dump = sample / "git/perpetuum" / queue.parent.name / "webhook.sql"
            dump.write_text("\n".join(database.iterdump()) + "\n")
    for view in (*sample.glob("owner/*/status.json"), *sample.glob("owner/*/report.md")):
        text = view.read_text().replace(f"{REPOSITORY}/bin/", "")
        view.write_text(text.replace(str(root), "/project").replace(str(project.outside), "/home"))


def store_fields(sample):
    fields = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in records.describe().items())
    (sample / "fields.json").write_text("{" + ",\n ".join(fields) + "}\n")
    rows = ({name: records.written(records.filled(kind))} for name, kind in records.MODELS.items())
    (sample / "every-field.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def main(name):
    sample = Path(__file__).resolve().with_name(name)
    if sample.exists():
        sys.exit(f"{sample} exists. Give the new sample a name of its own.")
    make(sample, live, LOOPS)
    store_fields(sample)
    make(sample / "backlog", live_backlog, ["night"])


def make(sample, story, names):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder).resolve())
        furnish(project)
        os.environ.clear()
        os.environ.update(project.env)
        os.chdir(project.root)
        story(project)
        store(project, sample)
        views = {name: shown(project, name) for name in names}
        (sample / "shown.json").write_text(json.dumps(views) + "\n")
        os.chdir(sample)
        rebuild(sample, project)
        assert views == {name: shown(project, name) for name in names}
        for file in sample.rglob("*"):
            assert file.is_dir() or Path(folder).name not in file.read_text(), f"{file} names this machine's folder"


if __name__ == "__main__":
    main(*sys.argv[1:])
