"""Works out the tree that has the attempt's code and the owner's tests."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from perpetuum.gate import scripts
from perpetuum.gate.owners import file_names, suppressions
from perpetuum.gate.owners.inventory import FILE_BYTES, Inventory, Part
from perpetuum.gate.owners.two_jobs import build_files, ignore_files, manifests, python, rust
from perpetuum.ratchet.objects import EXECUTABLE, FILE, Delta, Objects, TreeEntry

MANIFESTS = {"pyproject.toml": manifests.pyproject, "Cargo.toml": manifests.cargo, "setup.cfg": manifests.setup_cfg}
OTHER_NAMES = ("package.json", "CMakeLists.txt", *scripts.MAKEFILES, *ignore_files.NAMES)


class Difference(NamedTuple):
    path: str
    part: Part | None
    """None where only new suppression comments differ."""
    owners: TreeEntry | str
    """What goes in its place: a whole file, or a text."""
    for_linters: TreeEntry | str
    adds_only: bool
    """Nothing of the owner's was changed or taken away."""


@dataclass
class Versions:
    """Of every file in which `tree` has other tests, settings or suppressions than `owners`."""

    objects: Objects
    inventory: Inventory
    owners: str
    tree: str
    keep_deleted: bool = False

    @cached_property
    def differences(self) -> list[Difference]:
        return [each for path, delta in self._deltas.items() for each in self._difference(path, delta)]

    def owners_tree(self, *, for_linters: bool = False, but: Callable[[Difference], bool] = lambda _: False) -> str:
        """For linters, and in the files that `but` picks, the test code stays the agent's."""
        entries: dict[str, TreeEntry] = {}
        for each in self.differences:
            version, (old, new) = each.for_linters if for_linters or but(each) else each.owners, self._deltas[each.path]
            if isinstance(version, str):
                blob = self.objects.store_bytes(version.encode(errors="surrogateescape"))
                version = TreeEntry((new if new.exists else old).mode, blob)
            entries |= {} if version == new else {each.path: version}
        return self.objects.graft(self.tree, entries)

    def texts(self, path: str) -> tuple[str, str]:
        old, new = (self._texts.get(entry.blob, "") for entry in self._deltas[path])
        return old, new

    def _difference(self, path: str, delta: Delta) -> Iterator[Difference]:
        old, new = self.texts(path)
        quiet = (
            suppressions.without(new, self.new_suppressions, old)
            if self.new_suppressions and file_names.is_code(path)
            else new
        )
        part = self.inventory.part_of(path)
        if part == "tests" and self.keep_deleted and not delta.new.exists and file_names.TEST_CODE.search(path):
            return
        if part:
            linted = delta.old if part == "settings" else quiet if quiet != new else delta.new
            yield Difference(path, part, delta.old, linted, not delta.old.exists)
        elif (restored := self._second_job(path, old, quiet)) != quiet:
            part = "tests" if file_names.is_code(path) else "settings"
            had_none = self._second_job(path, "", old) == old
            yield Difference(path, part, restored, quiet if part == "tests" else restored, had_none)
        elif quiet != new:
            yield Difference(path, None, quiet, quiet, False)

    def _second_job(self, path: str, old: str, new: str) -> str:
        name, inventory = PurePosixPath(path).name, self.inventory
        if not new and (file_names.is_code(path) or not old):
            return new
        if name in MANIFESTS:
            return MANIFESTS[name](old, new)
        if name == "package.json":
            called = inventory.runs(*scripts.PACKAGE_MANAGERS)
            return manifests.package(old, new, {target for call in called for target in scripts.targets_of(call)})
        if name in ignore_files.NAMES:
            folder = path.removesuffix(name)
            inside = (each for each in self.objects.entries(self.tree) if each.startswith(folder))
            return ignore_files.restored(old, new, [each[len(folder) :] for each in inside if file_names.is_code(each)])
        if name == "CMakeLists.txt":
            return build_files.cmake(old, new)
        if (targets := inventory.targets_in(path)) is not None and inventory.runs("make", "gmake"):
            return new if file_names.is_code(path) else build_files.makefile(old, new, targets)
        if name.endswith(".py"):
            return python.restored(old, new, holds_tests=inventory.holds_tests(path))
        if name.endswith(".rs"):
            others = [self.texts(each) for each in self._rust_files if each != path]
            return rust.restored(old, new, [each[0] for each in others], [each[1] for each in others])
        return new

    @cached_property
    def _deltas(self) -> dict[str, Delta]:
        return dict(self.objects.diff(self.owners, self.tree))

    @cached_property
    def _rust_files(self) -> list[str]:
        return [path for path in self._deltas if path.endswith(".rs") and not file_names.is_test(path)]

    @cached_property
    def _texts(self) -> dict[str, str]:
        def may_matter(path: str) -> bool:
            named = PurePosixPath(path).name in (*MANIFESTS, *OTHER_NAMES)
            return named or file_names.is_code(path) or self.inventory.targets_in(path) is not None

        entries = (entry for path, delta in self._deltas.items() if may_matter(path) for entry in delta)
        blobs = self.objects.read({entry.blob for entry in entries if entry.mode in (FILE, EXECUTABLE)}, FILE_BYTES)
        return {blob: content.decode(errors="surrogateescape") for blob, content in blobs.items()}

    @cached_property
    def new_suppressions(self) -> set[str]:
        pairs = [self.texts(path) for path in self._deltas if file_names.is_code(path)]
        return suppressions.new_kinds((old for old, _ in pairs), (new for _, new in pairs))
