"""Runs the endurance scenarios and prints their figures. Start it with scripts/endurance."""

import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import click
import psutil

from tests.endurance import SCENARIOS
from tests.endurance.ground import Ground, import_everything

SHORT_SECONDS = 540
FULL_SECONDS = 3 * 3600


@click.command()
@click.option("--seed", default=1, type=click.IntRange(0), help="Decides every random choice (1).")
@click.option("--full", is_flag=True, help="The full sizes, in place of the short ones that CI runs.")
@click.argument("scenarios", nargs=-1, type=click.Choice(SCENARIOS))
def main(seed, full, scenarios):
    """Run these endurance scenarios, or all of them."""
    import_everything()
    results = [_passes(name, seed, full) for name in scenarios or SCENARIOS]
    sys.exit(not all(results))


def _passes(name, seed, full):
    print(f"{name} ({'full' if full else 'short'}, seed {seed})", flush=True)
    root, started = Path(tempfile.mkdtemp(prefix=f"endurance-{name}-")).resolve(), time.monotonic()
    scenario = get_context("fork").Process(target=_play, args=(name, root, seed, full))
    scenario.start()
    try:
        scenario.join(FULL_SECONDS if full else SHORT_SECONDS)
        status = scenario.exitcode
    finally:
        _end(psutil.Process().children(recursive=True))
    if status == 0:
        shutil.rmtree(root, ignore_errors=True)
    verdict = {0: "passed", None: f"RAN OUT OF TIME (see {root})"}.get(status, f"FAILED (see {root})")
    print(f"  {verdict} after {time.monotonic() - started:.0f} s", flush=True)
    return status == 0


def _play(name, root, seed, full):
    try:
        for what, figure in import_module(f"tests.endurance.{name}").run(Ground(root, seed, full=full)):
            print(f"  {what}: {figure}", flush=True)
    finally:
        _end(psutil.Process().children(recursive=True))
    print(f"  CPU: {sum(os.times()[:4]):.0f} s", flush=True)


def _end(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(signal.SIGKILL)


main(prog_name="scripts/endurance")
