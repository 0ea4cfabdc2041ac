"""Runs the endurance scenarios and prints their figures. Start it with scripts/endurance."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import click
import psutil

from tests.endurance import SCENARIOS, UNAVAILABLE
from tests.endurance.ground import Ground, import_everything
from tests.rig.programs import Unavailable

SHORT_SECONDS = 540
FULL_SECONDS = 3 * 3600


@click.command()
@click.option("--seed", default=1, type=click.IntRange(0), help="Decides every random choice (1).")
@click.option("--full", is_flag=True, help="The full sizes, in place of the short ones that the tests run.")
@click.argument("scenarios", nargs=-1, type=click.Choice(SCENARIOS))
def main(seed, full, scenarios):
    """Run these endurance scenarios, or all of them."""
    import_everything()
    statuses = {_supervise(name, seed, full) for name in scenarios or SCENARIOS}
    sys.exit(max(statuses) if statuses <= {0, UNAVAILABLE} else 1)


def _supervise(name, seed, full):
    print(f"{name} ({'full' if full else 'short'}, seed {seed})", flush=True)
    root, started = Path(tempfile.mkdtemp(prefix=f"endurance-{name}-")).resolve(), time.monotonic()
    scenario = get_context("fork").Process(target=_play, args=(name, root, seed, full))
    scenario.start()
    try:
        scenario.join(FULL_SECONDS if full else SHORT_SECONDS)
        status = scenario.exitcode
    finally:
        _end_descendants()
    if verdict := {0: "passed", UNAVAILABLE: "skipped"}.get(status):
        shutil.rmtree(root, ignore_errors=True)
    else:
        verdict = f"{'RAN OUT OF TIME' if status is None else 'FAILED'} (see {root})"
    print(f"  {verdict} after {time.monotonic() - started:.0f} s", flush=True)
    return status


def _play(name, root, seed, full):
    try:
        for what, figure in import_module(f"tests.endurance.{name}").run(Ground(root, seed, full=full)):
            print(f"  {what}: {figure}", flush=True)
    except Unavailable as reason:
        print(f"  {reason}", flush=True)
        sys.exit(UNAVAILABLE)
    finally:
        _end_descendants()
    print(f"  CPU: {sum(os.times()[:4]):.0f} s", flush=True)


def _end_descendants():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


main(prog_name="scripts/endurance")
