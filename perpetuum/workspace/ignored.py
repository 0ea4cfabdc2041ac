"""Watches protected files that git ignores. No ref holds them, so a change can be noticed but not undone."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Dispute, Refused
from perpetuum.core.patterns import pattern
from perpetuum.core.text import one_line
from perpetuum.core.work import Measurements
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.exclusions import Exclusions, fingerprint, is_bytecode, is_ours
from perpetuum.system import side_files
from perpetuum.system.files import listing, readable
from perpetuum.workspace.protection import Protection, own_names

OWN_FILES = "/"
"""The key, which is no path, of one fingerprint over the files that are always protected."""
CACHES = pattern(r"(?:^|/)(?:\.(?:\w+_cache|hypothesis)/|node_modules/\.(?:cache|vite[\w-]*)/|\.DS_Store$)")


class IgnoredWatch:
    def __init__(self, settings: Settings, checkout: Checkout, folder: Path) -> None:
        self._settings, self._root, self._checkout = settings, checkout.root, checkout
        self._by_products = folder / "by-products.json"
        self._at_release = folder / "protected-at-release.json"
        self._owners = folder / "protected-owners.json"

    def baseline(self) -> dict[str, str]:
        for file in (self._by_products, self._owners):
            file.unlink(missing_ok=True)
        return self._fingerprints()

    def changed(self, measured: Measurements) -> list[str]:
        known = {**measured.guarded, **side_files.load(self._owners).get("files", {})}
        # Listing what git ignores is slow in a large checkout, so without patterns it takes a reason.
        if not self._settings.protect and _own_files(self._root, self._settings) == (known.get(OWN_FILES) or ""):
            return []
        return sorted(self._differing(known, self._fingerprints()) - {OWN_FILES})

    def require_unchanged(self, measured: Measurements) -> None:
        if paths := self.changed(measured):
            raise _tripped(paths, "and were not put back")

    def after_commands(self, measured: Measurements, *, at_baseline: bool) -> None:
        """What the owner's commands create, or rewrite on the owner's own tree, is their output and not watched."""
        if not self._settings.protect:
            return
        paths = self.changed(measured)
        made = {path for path in paths if at_baseline or path not in measured.guarded}
        if made:
            side_files.save(self._by_products, paths=made.union(side_files.load(self._by_products).get("paths", ())))
        if altered := [path for path in paths if path not in made]:
            raise _tripped(altered, "while the checks or the metric ran")

    def let_go(self) -> None:
        self._at_release.unlink(missing_ok=True)
        with suppress(Refused):  # The next baseline names a bad pattern.
            if files := self._fingerprints():
                side_files.save(self._at_release, files=files)

    def take_hold(self) -> bool:
        """What changed since `let_go` is the owner's. Returns whether anything did."""
        with suppress(Refused):
            now = self._fingerprints()
            if paths := self._differing(side_files.load(self._at_release).get("files", {}), now):
                earlier = side_files.load(self._owners).get("files", {})
                side_files.save(self._owners, files=earlier | {path: now.get(path) for path in paths})
                return True
        return False

    def _differing(self, old: dict[str, str], new: dict[str, str]) -> set[str]:
        paths = (old.keys() | new.keys()).difference(side_files.load(self._by_products).get("paths", ()))
        return {path for path in paths if old.get(path) != new.get(path)}

    def _fingerprints(self) -> dict[str, str]:
        own = _own_files(self._root, self._settings)
        if not (own or self._settings.protect):
            return {}
        protection = Protection(self._settings, self._root)
        found = ignored_fingerprints(self._checkout, lambda path: protection.protects(path) and not CACHES.search(path))
        return {**found, OWN_FILES: own} if own else found


def _tripped(paths: list[str], when: str) -> Dispute:
    return Dispute(
        f"Protected files changed {when}: {one_line(listing(paths), 400)}. Git does not track them, so no copy was "
        "kept. Put them right. On resuming, whatever is in the checkout counts as yours."
    )


def _own_files(root: Path, settings: Settings) -> str:
    tops = [root / name for name in own_names(settings)]
    paths = sorted(path for top in tops for path in (top, *top.rglob("*")) if path.is_file())
    listed = [(path.relative_to(root).as_posix(), fingerprint(path), fingerprint(path.resolve())) for path in paths]
    return f"{zlib.crc32(ascii(listed).encode()):08x}" if listed else ""


def ignored_fingerprints(checkout: Checkout, wanted: Callable[[str], bool]) -> dict[str, str]:
    """The content hash and mode of each wanted file that is outside the latest snapshot."""
    leftovers, found = Exclusions.load(checkout.folder).leftovers, {}
    for path in checkout.snapshots.files_outside():
        skipped = path in leftovers or is_ours(path) or (is_bytecode(path) and path.endswith(".pyc"))
        if not skipped and wanted(name := readable(path)):
            with suppress(FileNotFoundError):
                found[name] = fingerprint(checkout.root / path)
    return found
