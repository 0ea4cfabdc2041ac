"""Runs checks on some tree in a clean copy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.position import Trees
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.confirming import fails_as_before
from perpetuum.gate.memory import Recalled
from perpetuum.gate.outcomes import failing

CURE = "If it needs ignored files, name them with --copy. If it can run only in this checkout, add --no-clean-copy."


@contextmanager
def copy_of(tree: str, head: str | None, tools: Tools, doing: str, *, bare: bool = False) -> Iterator[Tools]:
    """`tools`, with the copy in the checkout's place."""
    try:
        with tools.announce(doing), tools.copier.open(head, tree, bare=bare) as (copy, executor):
            yield tools._replace(workspace=copy, executor=executor)
    except OSError as error:
        cure = "Make room in the temporary folder, or type `perpetuum config no_clean_copy true`."
        raise CheckoutTrouble(f"A clean copy could not be made: {error}. {cure}") from error


def runs_in_copy(
    trees: Trees,
    commands: Sequence[str],
    terms: Terms,
    tools: Tools,
    name: str,
    doing: str,
    *,
    only: Sequence[str] = (),
    until_red: bool = False,
) -> list[CheckRun]:
    """All run in one copy, or none does: one may build what the next needs. An earlier failure is confirmed."""
    what = as_remembered(commands, only, until_red=until_red)

    def run(lines: Sequence[str], only: Sequence[str]) -> list[CheckRun]:
        with copy_of(trees.tree, trees.head, tools, doing) as in_copy:
            return run_each(lines, terms, in_copy, name, until_red=until_red, only=only)

    recalled = None if terms.afresh else tools.memory.borrow(trees.tree, what)
    runs = restored(recalled)
    red = [each for each in runs if not each.green]
    if recalled and runs and (recalled.turn == tools.memory.turn or not red):
        return runs
    if red and all(failing(each.reported.tests) for each in red):
        again = run(commands[: len(runs)], [test for each in red for test in failing(each.reported.tests)])
        if not any(each.narrowed for each in again) and (len(again) == len(commands) or not again[-1].green):
            runs = again
        elif len(again) < len(runs) or not all(map(_fares_alike, runs, again)):
            runs = run(commands, only)
    else:
        runs = run(commands, only)
    tools.memory.keep(trees.tree, what, [each.stored() for each in runs])
    return runs


def as_remembered(commands: Sequence[str], only: Sequence[str] = (), *, until_red: bool = False) -> object:
    return ("in a copy", list(commands), list(only), until_red and len(commands) > 1)


def restored(recalled: Recalled | None) -> list[CheckRun]:
    """Empty unless all of them can be."""
    runs = list(filter(None, map(CheckRun.restored, recalled.value))) if recalled else []
    return runs if recalled and len(runs) == len(recalled.value) else []


def _fares_alike(first: CheckRun, alone: CheckRun) -> bool:
    return (alone.green or alone.narrowed) if first.green else fails_as_before(first, alone)


def run_each(
    commands: Sequence[str], terms: Terms, tools: Tools, name: str, *, until_red: bool = False, only: Sequence[str] = ()
) -> list[CheckRun]:
    """`name` starts the names of their logs."""
    runs = []
    for command in commands:
        runs.append(run_check(command, terms, tools, log_of(command, terms, tools, name), only=only))
        if until_red and not runs[-1].green:
            break
    return runs


def log_of(command: str, terms: Terms, tools: Tools, name: str) -> Path:
    return tools.evidence / f"{name}-{(*terms.settings.check, *terms.settings.final_check).index(command) + 1}.log"
