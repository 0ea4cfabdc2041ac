"""What `perpetuum run` costs."""

import json
import os
import shutil
import subprocess
import time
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


def iteration(bench: Bench) -> Iterator[Result]:
    for files in (100, bench.large(100_000)):
        repository = bench.repository(files)
        # The same files with a history of their own, so that the bare commits do not disturb the loop.
        twin = shutil.copytree(repository / ".git", repository.with_suffix(".git"))
        with _stepped(bench, repository) as step:
            bare = partial(_bare_commit, bench, repository, twin)
            yield bench.compare(f"Runner iteration, {files:,} files / git add -A, git commit", 10, step, bare)


def memory(bench: Bench) -> Iterator[Result]:
    """The stand-in for `claude` prints a file, as no model would give so much so soon."""
    printed, program = bench.root / "printed", bench.programs / "claude"
    program.write_text(f"#!/bin/sh\ncat '{printed}'\n")
    program.chmod(0o755)
    sizes, workers = (bench.large(500_000_000), 100_000), (("--agent-command", "claude"), ("--host", "claude"))
    peaks = {}
    for size in sizes:
        with printed.open("w") as file:
            while file.tell() < size:
                file.write(tool_call())
            print(json.dumps({"type": "result", "subtype": "success", "result": FINAL_MESSAGE}), file=file)
        peaks |= {(worker, size): _peak_memory(bench, worker) for worker in workers}
    for worker in workers:
        loud, quiet = (peaks[worker, size] / 1e6 for size in sizes)
        work = f"Memory, {worker[0]} printing {sizes[0] // 10**6} MB / 100 KB"
        yield Result(work, 1.2, loud / quiet, f"{loud:.0f} MB against {quiet:.0f} MB")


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


def _peak_memory(bench: Bench, worker: tuple[str, str]) -> int:
    """Sampled, because the peak that the system reports for a child includes the memory of its parent."""
    repository, peak = bench.repository(), 0
    log = repository.with_suffix(".log")
    with log.open("w") as output:
        runner = _start(bench, repository, output, *worker, "--max-iterations", "1")
    while runner.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, runner.memory_info().rss)
        time.sleep(SAMPLE_SECONDS)
    expect(runner.returncode == AT_A_LIMIT, f"the runner said {log.read_text()[-2000:]}")
    shutil.rmtree(repository)
    return peak


def _start(bench: Bench, repository: Path, output: TextIO, *options: str) -> psutil.Popen:
    command = [bench.perpetuum, "run", TASK, *UNBRAKED, "--judge", "never", *options]
    return psutil.Popen(
        command, cwd=repository, env=bench.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
    )
