"""The folders that package managers fill. A clean copy shares them with the checkout."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.execution.redirected import repointed
from perpetuum.ratchet.turn_times import TurnTimes

RECEIPTS = (
    *(".package-lock.json", ".modules.yaml", ".yarn-state.yml", ".yarn-integrity", ".bin"),
    *("lib/python*/site-packages/*.dist-info/RECORD", "pyvenv.cfg", "bin/activate*"),
    *("modules.txt", "autoload.php", "bundle/*/*/specifications", "*/.cargo-checksum.json", "Manifest.lock"),
)
"""What an install writes last."""
CODE = (".py", ".pth", ".js", ".cjs", ".mjs", ".ts", ".go", ".rs", ".php", ".rb")
NAMES_A_PATH = pattern(r"/bin/[^/]+$|\.(?:pth|egg-link)$|/(?:pyvenv\.cfg|direct_url\.json|__editable__[^/]*\.py)$")
SCRIPT_BYTES = 64 * 1024


def link(source: Path, target: Path, original: Path, copy: Path) -> None:
    """Package by package where a package may be a link back into the checkout, as in a JavaScript workspace."""
    target.parent.mkdir(parents=True, exist_ok=True)
    real = source.resolve()
    if source.is_symlink() and real.is_relative_to(original) and (copy / real.relative_to(original)).exists():
        target.symlink_to(copy / real.relative_to(original))
    elif (source / "pyvenv.cfg").exists():
        _mirror_environment(source, target, {source.resolve(): target, source: target, original: copy})
    elif source.is_dir() and (source.name == "node_modules" or source.name.startswith("@")):
        target.mkdir()
        for package in source.iterdir():
            if not package.name.startswith((".cache", ".vite")):  # What tools remember is of the original's files.
                link(package, target / package.name, original, copy)
    else:
        target.symlink_to(source)


def _mirror_environment(source: Path, target: Path, moved: Mapping[Path, Path]) -> None:
    """File by file, because a check may run pip, which replaces files and would do so through a linked folder."""
    target.mkdir()
    for entry in os.scandir(source):
        path, mirrored = Path(entry.path), target / entry.name
        if entry.is_symlink():
            mirrored.symlink_to(path.readlink())
        elif entry.is_dir():
            _mirror_environment(path, mirrored, moved)
        elif NAMES_A_PATH.search(entry.path) and entry.stat().st_size <= SCRIPT_BYTES:
            mirrored.write_bytes(repointed(path.read_bytes(), moved))
            shutil.copymode(path, mirrored)
        else:
            mirrored.symlink_to(path)


def last_installed(folder: Path) -> int:
    return max((_modified(receipt) for each in RECEIPTS for receipt in folder.glob(each)), default=0)


def edited_by_hand(folder: Path, turns: TurnTimes) -> Iterator[Path]:
    """Code that was written during a turn, and after the last install."""
    installed = last_installed(folder)
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name == ".pnpm" or not name.startswith((".", "__pycache__"))]
        for file in (Path(parent, name) for name in names if name.endswith(CODE)):
            if (modified := _modified(file)) > installed and turns.include(modified):
                yield file


def _modified(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return 0
