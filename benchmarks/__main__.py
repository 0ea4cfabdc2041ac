"""Runs the benchmarks and prints a line for each target."""

import os
import platform
import tempfile
from pathlib import Path

import click

from benchmarks import board, hooks, runner, suites, workers
from benchmarks.bench import Bench

BENCHMARKS = {
    "idle": hooks.idle,
    "guard": hooks.guard,
    "stop": hooks.stop,
    "transcript": hooks.transcript,
    "age": hooks.age,
    "board": board.first_page,
    "brief": hooks.brief,
    "runner-brief": runner.brief,
    "iteration": runner.iteration,
    "memory": runner.memory,
    "suite-runs": suites.night,
    "workers": workers.speed_up,
    "landing": workers.landing,
}


@click.command()
@click.option("--rounds", default=30, type=click.IntRange(1), help="How often each side is timed (30).")
@click.option("--small", is_flag=True, help="A hundredth of each large size, to see that the benchmark runs.")
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(rounds: int, small: bool, names: tuple[str, ...]) -> None:
    """Run these benchmarks, or all of them. A missed target is a result, so the exit status stays 0."""
    with tempfile.TemporaryDirectory(prefix="perpetuum-benchmark-") as folder:
        bench = Bench(Path(folder).resolve(), rounds, small=small)
        git = bench.run("git", "--version").output.strip()
        print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}")
        print(f"{'':58} {'target':>8} {'measured':>8}", flush=True)
        for name in names or BENCHMARKS:
            for result in BENCHMARKS[name](bench):
                line = f"{result.work:58} {result.target or '':8} {round(result.measured, 2):8g}  {result.verdict:6}"
                print(f"{line}  {result.detail}; load {os.getloadavg()[0]:.1f}", flush=True)


main(prog_name="scripts/benchmark")
