"""What `perpetuum run` costs."""

import json
import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

import psutil

from benchmarks.bench import TASK, UNBRAKED, Bench, Result, Timing, edit, expect
from benchmarks.session import FINAL_MESSAGE, tool_call

SAMPLE_SECONDS = 0.01
AT_A_LIMIT = 3


def _codex_command() -> str:
    item = {"id": uuid.uuid4().hex, "type": "command_execution", "command": "pytest", "aggregated_output": "." * 2000}
    return "".join(json.dumps({"type": kind, "item": item}) + "\n" for kind in ("item.started", "item.completed"))


WORKERS: dict[str, tuple[str, Callable[[], str], str]] = {
    "claude": ("--host", tool_call, json.dumps({"type": "result", "subtype": "success", "result": FINAL_MESSAGE})),
    "codex": ("--host", _codex_command, json.dumps({"type": "turn.completed"})),
    "agent": ("--agent-command", tool_call, FINAL_MESSAGE),
}
"""By the program's name: the option that picks it, what it prints again and again, and what it prints last."""


def iteration(bench: Bench) -> Iterator[Result]:
    for files in (100, bench.large(100_000)):
        repository = bench.repository(files)
        # The same files with a history of their own, so that the bare commits do not disturb the loop.
        twin = shutil.copytree(repository / ".git", repository.with_suffix(".git"))
        with _stepped(bench, repository) as step:
            bare = partial(_bare_commit, bench, repository, twin)
            yield bench.compare(f"Runner iteration, {files:,} files / git add -A, git commit", 10, step, bare)


def brief(bench: Bench) -> Iterator[Result]:
    """A fresh agent is told the rules each time, and the latest decisions."""
    repository = bench.repository()
    sizes = repository.with_suffix(".sizes")
    message = FINAL_MESSAGE.replace("NEXT", "DECISIONS: Chose a state machine over a pattern in step $$\nNEXT")
    agent = f"wc -c >> '{sizes}'; echo $$ > changed; echo \"{message}\""
    _run_to_the_limit(bench, repository, "--agent-command", agent, "--check", "true", "--max-iterations", "10")
    first, *later = map(int, sizes.read_text().split())
    yield Result("Brief of a runner, in bytes", 6000, max(first, *later), f"{first} at first, then up to {max(later)}")


def memory(bench: Bench) -> Iterator[Result]:
    """Each worker is a stand-in that prints a file, as no model would give so much so soon."""
    printed, size = bench.root / "printed", bench.large(500_000_000)
    for name, (option, activity, ending) in WORKERS.items():
        (bench.programs / name).write_text(f"#!/bin/sh\ncat '{printed}'\n")
        (bench.programs / name).chmod(0o755)
        peaks = []
        for most in (size, 100_000):
            with printed.open("w") as file:
                while file.tell() < most:
                    file.write(activity())
                print(ending, file=file)
            peaks.append(_run_to_the_limit(bench, bench.repository(), option, name, "--max-iterations", "1") / 1e6)
        detail = f"{peaks[0]:.0f} MB against {peaks[1]:.0f} MB"
        yield Result(f"Memory, {name} printing {size // 10**6} MB / 100 KB", 1.2, peaks[0] / peaks[1], detail)


@contextmanager
def _stepped(bench: Bench, repository: Path) -> Iterator[Callable[[], Timing]]:
    """The agent joins the runner's output to say that it has started, then waits. Start to start is one iteration."""
    go, said = repository.with_suffix(".go"), repository.with_suffix(".said")
    os.mkfifo(go)
    os.mkfifo(said)
    agent = f"echo started > '{said}'; read -r _ < '{go}'; echo '{FINAL_MESSAGE}'"
    reader = os.open(said, os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(reader, True)
    with said.open("w") as output:
        runner = _start(bench, repository, output, "--agent-command", agent, "--check", "true")

    def until_the_next_turn() -> str:
        printed = ""
        while (line := lines.readline()) != "started\n":
            expect(bool(line), f"the runner ended: {printed}")
            printed += line
        return printed

    def step() -> Timing:
        edit(repository)
        cpu, started = sum(runner.cpu_times()[:4]), time.perf_counter()
        go.write_text("go\n")
        printed = until_the_next_turn()
        expect(" kept " in printed, f"the runner said {printed}")
        return Timing(time.perf_counter() - started, sum(runner.cpu_times()[:4]) - cpu)

    with os.fdopen(reader) as lines:
        try:
            until_the_next_turn()
            yield step
        finally:
            with suppress(psutil.Error):
                runner.terminate()
            runner.wait()


def _bare_commit(bench: Bench, repository: Path, git_dir: Path) -> Timing:
    git = partial(bench.run, "git", cwd=repository, GIT_DIR=str(git_dir), GIT_WORK_TREE=str(repository))
    return git("add", "-A") + git("commit", "--quiet", "--message=Step")


def _run_to_the_limit(bench: Bench, repository: Path, *options: str) -> int:
    """Returns the peak of memory. It is sampled, because the system's figure for a child includes its parent's."""
    log, peak = repository.with_suffix(".log"), 0
    with log.open("w") as output:
        runner = _start(bench, repository, output, *options)
    while runner.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, runner.memory_info().rss)
        time.sleep(SAMPLE_SECONDS)
    expect(runner.returncode == AT_A_LIMIT, f"the runner said {log.read_text()[-2000:]}")
    shutil.rmtree(repository)
    return peak


def _start(bench: Bench, repository: Path, output: TextIO, *options: str) -> psutil.Popen:
    command = [str(bench.perpetuum), "run", TASK, *UNBRAKED, "--judge", "never", *options]
    return psutil.Popen(
        command, cwd=repository, env=bench.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    )
