"""Which of the files that the checks wrote belong to the attempt."""

from collections.abc import Set
from pathlib import Path, PurePosixPath

from perpetuum.core import file_kinds
from perpetuum.core.contract import Settings
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions, reason_to_leave_out
from perpetuum.workspace.base import working_folder


class Updates:
    def __init__(self, checkout: Checkout, attempt: Attempt, settings: Settings) -> None:
        self._checkout, self._attempt, self._settings = checkout, attempt, settings

    def by_name(self, changed: Set[str], new: Set[str]) -> set[str]:
        """Those that nobody writes by hand. A copy could not even show a lock file: nothing is installed there."""
        paths = self.among(changed, new)
        if self._settings.no_clean_copy:
            kinds = (file_kinds.LOCK, file_kinds.SNAPSHOT, file_kinds.GENERATED)
            return {path for path in paths if any(kind.search(path) for kind in kinds)}
        may_lock = any(file_kinds.MANIFEST.search(change.path) for change in self._attempt.changes)
        return {path for path in paths if path.endswith((".snap", ".ambr")) or (may_lock and file_kinds.is_lock(path))}

    def among(self, changed: Set[str], new: Set[str]) -> set[str]:
        """Of files that the checks are shown to write because of the attempt."""
        root = self._checkout.root
        paths = {path for path in changed if file_kinds.is_tools_work(path, tracked=True)}
        if paths:  # A formatter's touch must not commit what the owner has not.
            paths -= {
                path for path in self._checkout.owners_work(self._attempt.position) if not file_kinds.is_lock(path)
            }
            paths -= {path for path in paths if not (root / path).exists() and not _is_made_by_a_tool(path)}
        if new := {path for path in new if file_kinds.is_tools_work(path, tracked=False)}:
            unwanted = set(map(_sort_of, Exclusions.load(self._checkout.folder).leftovers))
            paths |= {path for path in new if _sort_of(path) not in unwanted and _may_be_committed(root / path)}
        report = self._settings.junit and working_folder(root, self._settings) / self._settings.junit
        return {path for path in paths if root / path != report}


def _is_made_by_a_tool(path: str) -> bool:
    return bool(file_kinds.SNAPSHOT.search(path) or file_kinds.GENERATED.search(path))


def _sort_of(path: str) -> tuple[PurePosixPath, str]:
    """If the owner commits none of a folder's compiled files, they do not want the next one either."""
    return PurePosixPath(path).parent, PurePosixPath(path).suffix


def _may_be_committed(file: Path) -> bool:
    return file.is_file() and not file.is_symlink() and not reason_to_leave_out(file)
