"""Tells a check that a new worktree cannot serve from one that fails on the commit itself."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from perpetuum.core.errors import CheckoutTrouble, Refused
from perpetuum.core.position import Position, Trees
from perpetuum.core.text import one_line
from perpetuum.core.work import CheckResult, Measurements
from perpetuum.engine.gate_kit import GateKit
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.check_run import CheckRun, run_check
from perpetuum.gate.commands import quoted
from perpetuum.gate.evaluate import measure_baseline
from perpetuum.gate.excerpts import WINDOW_BYTES
from perpetuum.ratchet.checkout import Checkout
from perpetuum.store.place import Place
from perpetuum.system.files import listing, read_tail
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.lacking import Lacking
from perpetuum.workspace.surroundings import take_ignored_as_owners


@dataclass
class OwnersEnvironment:
    """The ignored files of the checkout at `home`, around the commit that a new worktree is at."""

    home: Place
    kit: GateKit
    position: Position

    def require_no_better(self, measured: Measurements, terms: Terms) -> None:
        red = {number: check for number, check in enumerate(measured.checks, 1) if not check.green}
        if not red or terms.settings.no_clean_copy:
            return
        with suppress(CheckoutTrouble, OSError), self._copy() as tools:
            for number, check in red.items():
                if _does_better(run_check(check.command, terms, tools, tools.evidence / f"{number}.log"), check):
                    output = read_tail(tools.evidence.parent / f"check-{number}.log", WINDOW_BYTES)
                    raise self._refusal(f"{quoted(check.command)} fails", tools, output, check.excerpt)

    def explain(self, refusal: Refused, terms: Terms) -> Refused:
        """For a command that gave no verdict at all in the worktree."""
        if not terms.settings.no_clean_copy:
            with suppress(Refused, CheckoutTrouble, OSError), self._copy() as tools:
                measure_baseline(Trees(self.position.tree, self.position.tree, (), self.position.head), terms, tools)
                what, _, output = str(refusal).partition("\n")
                return self._refusal(what.partition(". ")[0].removesuffix("."), tools, output, output)
        return refusal

    @contextmanager
    def _copy(self) -> Iterator[Tools]:
        loop, position = self.kit.custody.loop, self.position
        with tempfile.TemporaryDirectory(dir=loop.folder) as notes:
            checkout = Checkout(self.home.root, self.home.git_dir, Path(notes), loop.name)
            take_ignored_as_owners(checkout)
            copier = Copier(checkout, self.kit.copier().executor, loop.settings.copy)
            with copier.open(position.head, position.tree) as (copy, executor):
                tools = self.kit.tools(copy, "baseline")
                with tools.announce("trying a red check with your checkout's ignored files"):
                    yield tools._replace(executor=executor, copier=copier, evidence=tools.evidence / "your-environment")

    def _refusal(self, what: str, tools: Tools, output: str, excerpt: str) -> Refused:
        from perpetuum.onboarding.project_setup import suggestions_for

        loop = self.kit.custody.loop
        install = " && ".join(suggestions_for(self.home.root, loop.settings.dir).installs)
        lacking = Lacking.of(tools.copier.surroundings, loop.place.root, loop.settings, output, install)
        lacks = f", which lacks {listing(lacking.paths)}" if lacking.paths else ""
        return Refused(
            f"{what} in a new worktree{lacks}. On the same commit it does better with your checkout's ignored files. "
            f"{lacking.cure}\n{one_line(excerpt, 600)}".strip()
        )


def _does_better(run: CheckRun, check: CheckResult) -> bool:
    return run.green or run.passed_count > (check.passed or 0)
