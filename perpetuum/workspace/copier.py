"""Makes clean copies of a checkout for the gate, each with an executor that stays inside it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from perpetuum.execution.base import Executor
from perpetuum.execution.redirected import OwnSourcesExecutor, RedirectedExecutor
from perpetuum.ratchet.checkout import Checkout
from perpetuum.workspace.clean_copy import CleanCopy, clean_copy
from perpetuum.workspace.surroundings import INCLUDE_FILE, Surroundings, included_patterns

INCLUDE_BYTES = 1024**2


@dataclass
class Copier:
    checkout: Checkout
    executor: Executor
    included: Sequence[str] = ()
    owners_tree: str | None = None
    """Its .worktreeinclude counts, and not the agent's."""
    ignored: Callable[[], Iterable[str]] = tuple
    """As of the latest snapshot."""
    has_opened: bool = False

    @property
    def in_place(self) -> Executor:
        others = self.other_checkouts()
        return OwnSourcesExecutor(self.executor, others, self.checkout.root) if others else self.executor

    @property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.checkout, self.ignored())

    @contextmanager
    def open(
        self, head: str | None, tree: str, exact: str | None = None, *, bare: bool = False
    ) -> Iterator[tuple[CleanCopy, Executor]]:
        """A `bare` one gets no dependency folders."""
        self.has_opened = True
        name = f"{self.owners_tree or tree}:{INCLUDE_FILE}"
        patterns = included_patterns(self.included, self.checkout.objects.read([name], INCLUDE_BYTES).get(name, b""))
        with clean_copy(self.checkout, head, tree, exact, self.ignored(), patterns, bare=bare) as copy:
            yield copy, RedirectedExecutor(self.executor, self.checkout.root, copy.root, self.other_checkouts())

    def other_checkouts(self) -> list[Path]:
        """Of a linked worktree, whose environment may have been made for any of them."""
        history = self.checkout.history
        if history.git_dir.resolve() == history.common_dir.resolve():
            return []
        lines = self.checkout.git.line("worktree", "list", "--porcelain").splitlines()
        roots = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
        return [root for root in roots if root != self.checkout.root]
