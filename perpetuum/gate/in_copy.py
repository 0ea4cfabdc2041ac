"""Runs checks on some tree in a clean copy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check

CURE = "If it needs ignored files, name them with --copy. If it can run only in this checkout, add --no-clean-copy."


@contextmanager
def copy_of(tree: str, head: str | None, tools: Tools, doing: str) -> Iterator[Tools]:
    """`tools`, with the copy in the checkout's place."""
    try:
        with tools.announce(doing), tools.copier.open(head, tree) as (copy, executor):
            yield tools._replace(workspace=copy, executor=executor)
    except OSError as error:
        cure = "Make room in the temporary folder, or type `perpetuum config no_clean_copy true`."
        raise CheckoutTrouble(f"A clean copy could not be made: {error}. {cure}") from error


def run_each(
    commands: Sequence[str], terms: Terms, tools: Tools, name: str, until: Callable[[CheckRun], bool] = lambda _: False
) -> list[CheckRun]:
    """`name` starts the names of their logs."""
    runs = []
    for command in commands:
        runs.append(run_check(command, terms, tools, log_of(command, terms, tools, name)))
        if until(runs[-1]):
            break
    return runs


def log_of(command: str, terms: Terms, tools: Tools, name: str) -> Path:
    return tools.evidence / f"{name}-{(*terms.settings.check, *terms.settings.final_check).index(command) + 1}.log"
