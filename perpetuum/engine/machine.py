"""What lies around a checkout's tree: whether the attempt has changed it, how a check fares in it, and its repair."""

import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from perpetuum.core import file_kinds
from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.status_block import Report
from perpetuum.core.work import Assignment
from perpetuum.engine.gate_kit import GateKit
from perpetuum.engine.setting_up import set_up
from perpetuum.engine.worktrees import replenish
from perpetuum.gate.base import Terms, Tools
from perpetuum.gate.in_copy import copy_of, run_each
from perpetuum.gate.last_good import Decay, decay_of
from perpetuum.gate.memory import forget_runs
from perpetuum.ratchet.exclusions import CACHE_TAG, is_dependency_folder
from perpetuum.ratchet.handover import is_untouched
from perpetuum.workspace.in_place import InPlace
from perpetuum.workspace.surroundings import Surroundings


class Machine:
    def __init__(self, kit: GateKit, workspace: InPlace) -> None:
        self._kit, self._workspace, self._custody, self._loop = kit, workspace, kit.custody, kit.custody.loop
        self._turns_of_attempt = self._loop.state.worker.repairs_used + 1

    @property
    def has_new_dependencies(self) -> bool:
        named = any(file_kinds.names_dependencies(change.path) for change in self._workspace.attempt.changes)
        return named or self._surroundings.installed_in_last(self._turns_of_attempt)

    @property
    def has_edited_owners_files(self) -> bool:
        """Ignored ones, which setting the attempt aside does not bring back."""
        paths = self._surroundings.owners_written_in_last(self._turns_of_attempt)
        return _matter(path for path in paths if not file_kinds.BUILT.search(path))

    @property
    def can_be_tried_in_a_copy(self) -> bool:
        """A copy shares what is installed, so it would fail for what this very attempt has installed."""
        return self._terms.can_copy and not (self._loop.state.worker.measured_is_stale or self.has_new_dependencies)

    @cached_property
    def is_whole_in_a_copy(self) -> bool:
        """A copy gets no ignored file that an agent has written."""
        root = self._workspace.root
        return not _matter(path for path in self._surroundings.agents() if not (root / path / CACHE_TAG).exists())

    @property
    def may_set_up(self) -> bool:
        """A loop from the first release was promised that --setup runs only in a worktree."""
        settings = self._loop.settings
        return bool(settings.setup) and (settings.worktree or self._loop.contract.four_rules)

    def decay_in_a_copy(self, command: str, tests: Collection[str]) -> Decay | None:
        position, tools = self._workspace.attempt.position, self._tools
        where = (position.head, position.tree, position.exact)
        with suppress(CheckoutTrouble, OSError), tools.copier.open(*where) as (copy, executor):
            return self._decay(command, tests, tools._replace(workspace=copy, executor=executor))
        return None

    def attempt_passes_in_a_copy(self, command: str) -> bool:
        trees, terms = self._workspace.trees, self._terms
        with copy_of(trees.tree, trees.head, self._tools, "trying a check in a clean copy") as in_copy:
            return run_each([command], terms, in_copy, "without-our-folder")[0].green

    def decay_in_place(self, command: str, tests: Collection[str]) -> Decay | None:
        """For a checkout that holds no attempt."""
        decay = None
        try:
            return (decay := self._decay(command, tests, self._tools))
        finally:
            self._custody.warn(*self._workspace.tidy({command: decay is None})[1])

    def set_up(self) -> str:
        """Returns what went wrong. Whatever it changes is the owner's, whose command it is."""
        custody, attempt = self._custody, self._workspace.attempt
        custody.ignored.let_go()
        fault = set_up(self._loop, attempt.label, self._kit.show, self._kit.stop)
        custody.ignored.take_hold()
        forget_runs(self._loop.private)
        if not is_untouched(custody.checkout, attempt.position, attempt.tree):
            self._workspace.take_in_owners_changes()
            custody.record_holds(self._workspace)
        return fault

    def set_up_afresh(self) -> str:
        """Only for a worktree of the loop's own. An install over the old one would leave a package that was dropped."""
        root = self._workspace.root
        for folder in (root / path for path in self._workspace.attempt.snapshot.ignored):
            if folder.is_dir() and not folder.is_symlink() and is_dependency_folder(folder):
                shutil.rmtree(folder)
        replenish(self._loop)
        return self.set_up()

    def _decay(self, command: str, tests: Collection[str], tools: Tools) -> Decay | None:
        with tools.announce("trying a check on the last good tree"):
            if decay := decay_of(command, tests, self._terms, tools):
                tools.memory.forget()
            return decay

    @property
    def _terms(self) -> Terms:
        return self._kit.terms(Assignment(), Report())

    @property
    def _tools(self) -> Tools:
        return self._kit.tools(self._workspace, self._workspace.attempt.label)

    @cached_property
    def _surroundings(self) -> Surroundings:
        return self._tools.copier.surroundings


def _matter(paths: Iterable[str]) -> bool:
    return any(not (file_kinds.CACHE.search(path) or file_kinds.REPORT.search(path)) for path in paths)
