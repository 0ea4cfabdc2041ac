"""What several workers gain, and what landing their items costs."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import UNBRAKED, Bench, Result, Timing, expect

ITEMS = 16
TURN_SECONDS = 20
CHECK_SECONDS = 5
AGENT = """cat > /dev/null
sleep {seconds}
echo done > "$PERPETUUM_ITEM"
printf -- '---PERPETUUM_STATUS---\\nSTATUS: COMPLETE\\nSUMMARY: Do it\\n---END_PERPETUUM_STATUS---\\n'
"""


def speed_up(bench: Bench) -> Iterator[Result]:
    items, seconds = (2, 0) if bench.small else (ITEMS, TURN_SECONDS)
    alone = _night(bench, bench.repository(), items, 1, seconds, "true")
    for workers, target in ((4, 3.5), (16, 10)):
        shared = _night(bench, bench.repository(), items, workers, seconds, "true")
        detail = f"{shared.wall:.1f} s against {alone.wall:.1f} s, with {shared.cpu:.1f} s of CPU time"
        work = f"Speed of {workers} workers / one, {items} items of {seconds} s"
        yield Result(work, target, alone.wall / shared.wall, detail, is_least=True)


def landing(bench: Bench) -> Iterator[Result]:
    """The check writes down the tip under each of its runs in the loop's own worktree, if something lies on that."""
    items, seconds = (2, 0) if bench.small else (ITEMS, CHECK_SECONDS)
    repository = bench.repository()
    log = repository.with_suffix(".runs")
    note = f'case $PWD in */bench) test -z "$(git status --porcelain)" || echo run >> {shlex.quote(str(log))} ;; esac'
    _night(bench, repository, items, 4, seconds, f"{note}; sleep {seconds}")
    runs = len(log.read_text().split())
    yield Result("Runs of a slow check for each item that lands", 0.99, runs / items, f"{runs} for {items} items")


def _night(bench: Bench, repository: Path, items: int, workers: int, seconds: int, check: str) -> Timing:
    plan, agent = repository.with_suffix(".md"), repository.with_suffix(".sh")
    plan.write_text("".join(f"- [ ] Item {number}\n" for number in range(items)))
    agent.write_text(AGENT.format(seconds=seconds))
    bench.run(bench.perpetuum, "import", plan, "--mode", "backlog", *UNBRAKED[:2], cwd=repository)
    options = ("--workers", str(workers), "--check", check, "--agent-command", f"sh {shlex.quote(str(agent))}")
    timing = bench.run(bench.perpetuum, "run", *UNBRAKED, "--judge", "never", *options, cwd=repository)
    landed = bench.run("git", "rev-list", "--count", "main..perpetuum/bench", cwd=repository).output
    expect(int(landed) == items, timing.output)
    return timing
