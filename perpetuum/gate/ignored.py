"""Watches protected files that git ignores. No ref holds them, so a change can be noticed but not undone."""

import re
import zlib
from pathlib import Path

from perpetuum.core.errors import Dispute
from perpetuum.core.text import one_line
from perpetuum.gate.protection import ALWAYS, Protection
from perpetuum.gate.trial import Trial
from perpetuum.ratchet import memo
from perpetuum.ratchet.command import listing
from perpetuum.ratchet.outside import fingerprint

OWN_FILES = "/"
"""The key, which is no path, of one fingerprint over the files that are always protected."""
CACHES = re.compile(r"(?:^|/)(?:\.(?:\w+_cache|hypothesis)/|node_modules/\.(?:cache|vite[\w-]*)/|\.DS_Store$)")


def baseline(trial: Trial) -> dict[str, str]:
    _by_products_file(trial).unlink(missing_ok=True)
    own = _own_files(trial.root)
    found = _fingerprints(trial) if own or trial.settings.protect else {}
    return {**found, OWN_FILES: own} if own else found


def changed(trial: Trial) -> list[str]:
    known = trial.standing.guarded
    # Listing what git ignores is slow in a large checkout, so without patterns it takes a reason.
    if not trial.settings.protect and _own_files(trial.root) == known.get(OWN_FILES, ""):
        return []
    now = _fingerprints(trial)
    paths = (now.keys() | known.keys()) - _by_products(trial) - {OWN_FILES}
    return sorted(path for path in paths if now.get(path) != known.get(path))


def after_commands(trial: Trial, *, at_baseline: bool) -> None:
    """What the owner's commands create, or rewrite on the owner's own tree, is their output and not watched."""
    if not trial.settings.protect:
        return
    paths = changed(trial)
    made = {path for path in paths if at_baseline or path not in trial.standing.guarded}
    if made:
        memo.save(_by_products_file(trial), paths=made | _by_products(trial))
    if altered := [path for path in paths if path not in made]:
        raise tripped(altered, "while the checks or the metric ran")


def tripped(paths: list[str], when: str) -> Dispute:
    return Dispute(
        f"Protected files changed {when}: {one_line(listing(paths), 400)}. Git does not track them, so no copy was "
        "kept. Put them right. On resuming, whatever is in the checkout counts as yours."
    )


def _fingerprints(trial: Trial) -> dict[str, str]:
    protection = Protection(trial.settings, trial.root)

    def wanted(path: str) -> bool:
        return protection.protects(path) and not CACHES.search(path)

    return trial.ratchet.ignored_fingerprints(wanted)


def _own_files(root: Path) -> str:
    paths = sorted(path for name in ALWAYS for path in (root / name, *(root / name).rglob("*")) if path.is_file())
    listed = [(path.relative_to(root).as_posix(), fingerprint(path), fingerprint(path.resolve())) for path in paths]
    return f"{zlib.crc32(ascii(listed).encode()):08x}" if listed else ""


def _by_products_file(trial: Trial) -> Path:
    return trial.loop.folder / "by-products.json"


def _by_products(trial: Trial) -> set[str]:
    return set(memo.load(_by_products_file(trial)).get("paths", ()))
