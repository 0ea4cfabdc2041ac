"""Shows what commands do to the files, by running them again in a clean copy, where nobody else is at work."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from perpetuum.core.contract import Settings
from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.patterns import pattern
from perpetuum.execution.base import Command
from perpetuum.ratchet.attempt import Attempt
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import fingerprint
from perpetuum.ratchet.tidying import Blame
from perpetuum.system import side_files
from perpetuum.system.files import read_tail
from perpetuum.workspace.base import working_folder
from perpetuum.workspace.copier import Copier
from perpetuum.workspace.updates import Updates

VARIES = "varies"
_WORD = pattern(r"\b[^\W\d]+\b")
_SERIAL = pattern(r"[0-9a-f]*\d[0-9a-f]*")


class Rehearsal(NamedTuple):
    contents: dict[str, str]
    """Of each path asked about that the commands changed."""
    new_shapes: set[str]
    made_alike: set[str]
    """The new paths that came out the same, in name and content."""
    faithful: bool
    """Each command fared as it did in the checkout."""
    writers: set[str]
    """The commands that changed any of those paths."""


@dataclass
class CopyWitness:
    copier: Copier
    settings: Settings
    evidence: Path
    stop: Callable[[], bool]

    @property
    def checkout(self) -> Checkout:
        return self.copier.checkout

    def blame(
        self, attempt: Attempt, ran: Mapping[str, bool], updates: Updates | None, changed: Set[str], new: Set[str]
    ) -> Blame:
        """`ran` has each command, and whether it passed. What one was shown to do before needs no second showing.

        So what they do without any attempt, as the baseline has shown, is never among the `updates`.
        """
        file, own = self.checkout.folder / "shown.json", {change.path for change in attempt.changes}
        shown: dict[str, Any] = {"contents": {}, "shapes": [], "writers": []} | side_files.load(file)
        on_disk = {path: _content(self.checkout.root / path) for path in changed}
        certain = {path for path in changed - own if shown["contents"].get(path) in (VARIES, on_disk[path])}
        certain |= {path for path in new if _shape(path) in shown["shapes"]}
        joining = updates.by_name(changed - certain, new - certain) if updates else set()
        certain |= joining
        changed, new = changed - certain, new - certain
        if self.settings.no_clean_copy:  # A formatter is likelier than the owner at the very same files.
            return Blame(certain | (changed & own), new, joining)
        expected = {path: on_disk[path] for path in changed}
        first = None
        if known_writers := {line: ran[line] for line in ran if line in shown["writers"] and changed and not new}:
            first = self._rehearse(attempt, known_writers, expected, new)  # The formatter, without the suite.
        if ran and (changed or new) and not (first and (first.contents == expected or known_writers == ran)):
            first = self._rehearse(attempt, ran, expected, new)
        if first is None:
            return Blame(certain, changed | new, joining)
        contents = {path: content for path, content in first.contents.items() if content == on_disk[path]}
        if (differing := first.contents.keys() - contents.keys()) and (
            again := self._rehearse(attempt, ran, {path: on_disk[path] for path in differing}, set())
        ):
            contents |= {path: VARIES for path, each in again.contents.items() if each != first.contents[path]}
        if updates:
            joining |= updates.among({path for path in contents if contents[path] != VARIES}, first.made_alike)
        remembered = shown["contents"] | {path: contents[path] for path in contents.keys() - own - joining}
        shapes = {*shown["shapes"], *first.new_shapes.intersection(map(_shape, new - joining))}
        side_files.save(file, contents=remembered, shapes=shapes, writers={*shown["writers"], *first.writers})
        certain |= {*contents, *(path for path in new if _shape(path) in first.new_shapes)}
        return Blame(certain, (differing if first.faithful else changed | new) - certain, joining)

    def _rehearse(
        self, attempt: Attempt, ran: Mapping[str, bool], changed: Mapping[str, str], new: Set[str]
    ) -> Rehearsal | None:
        """`changed` has each path's content in the checkout. It ends as soon as the copy has them all too."""
        if self.stop():
            return None
        where = (attempt.position.head, attempt.tree, attempt.snapshot.exact)
        with suppress(CheckoutTrouble, OSError), self.copier.open(*where) as (copy, executor):
            before, had = {path: _content(copy.root / path) for path in changed}, _beside(copy.root, new)
            timeout, faithful = self.settings.check_timeout.total_seconds(), True
            after, writers = before, set()
            for number, (line, passed) in enumerate(ran.items(), 1):
                output = self.evidence / "clean-copy" / f"{number}.log"
                is_owners = line in (*self.settings.check, *self.settings.final_check, self.settings.metric)
                folder = working_folder(copy.root, self.settings) if is_owners else copy.root  # Or a commit hook.
                finished = executor.run(Command(line, folder, output, timeout, stop=self.stop))
                if finished.cut == "stopped":
                    return None
                fared_alike = finished.ok == passed and (passed or self._failed_alike(line, output))
                faithful &= fared_alike and finished.status not in (126, 127)
                earlier, after = after, {path: _content(copy.root / path) for path in changed}
                writers |= {line} if after != earlier else set()
                if after == changed and not new:
                    break
            made = {_shape(path) for path in _beside(copy.root, new) - had} & set(map(_shape, new))
            contents = {path: after[path] for path in changed if after[path] != before[path]}
            twins = (path for path in new if path not in had and (copy.root / path).is_file())
            alike = {path for path in twins if _content(copy.root / path) == _content(self.checkout.root / path)}
            return Rehearsal(contents, made, alike, faithful, writers)
        return None

    def _failed_alike(self, line: str, output: Path) -> bool:
        """A check that failed in both places may have failed in the copy only for want of some file."""
        if line not in self.settings.check:
            return True
        return _last_words(output) == _last_words(self.evidence / f"check-{self.settings.check.index(line) + 1}.log")


def _shape(path: str) -> str:
    """Equal for names that differ only in a number, such as a time or a process id."""
    return _SERIAL.sub("#", path.rstrip("/"))


def _last_words(output: Path) -> list[str]:
    return _WORD.findall(read_tail(output, 2000).rstrip().rpartition("\n")[2])[:3]


def _beside(root: Path, paths: Iterable[str]) -> set[str]:
    """What is there that could have the shape of one of these."""
    patterns = {"*".join(map(glob.escape, _SERIAL.split(path.rstrip("/")))) for path in paths}
    return {found for each in patterns for found in glob.glob(each, root_dir=root, include_hidden=True)}  # noqa: PTH207


def _content(file: Path) -> str:
    """Git keeps no more of a mode than this."""
    if not os.path.lexists(file):
        return "none"
    digest, mode = fingerprint(file).split()
    return f"{digest} {int(mode, 8) & 0o170100:o}"
