"""Looks up how a repository words its commits."""

import re
from contextlib import suppress
from pathlib import Path

from perpetuum.core.convention import Convention, of_commitlint, of_subjects
from perpetuum.ratchet.git import Git
from perpetuum.system import side_files
from perpetuum.system.files import read_tail

RECENT = 20
CONFIG_BYTES = 1_000_000
_COMMITLINT_FILES = (".commitlintrc*", "commitlint.config.*", ".config/commitlintrc*", "package.json")


def convention_in(root: Path, folder: Path | None = None) -> Convention:
    """`folder` remembers the owner's subjects, which sink ever deeper under a loop's own commits."""
    configured = of_commitlint(commitlint_config(root))
    if configured.types:
        return configured
    file = folder and folder / "subjects.json"
    if (subjects := side_files.load(file).get("subjects") if file else None) is None:
        subjects = [message.partition("\n")[0] for message in recent_messages(root)]
        if file:
            side_files.save(file, subjects=subjects)
    seen = of_subjects(subjects)
    return configured._replace(types=seen.types, example=seen.example)


def recent_messages(root: Path) -> list[str]:
    """Newest first, without those that a loop, a bot or git itself has worded."""
    others = ("--no-merges", "--invert-grep", "--grep=^Perpetuum-", '--grep=^Revert "', "--grep=^fixup! ")
    log = Git(root).ask("log", "-z", f"--max-count={RECENT * 5}", "--format=%an%n%B", *others, "HEAD", "--") or ""
    commits = (commit.partition("\n") for commit in log.split("\0")[:-1])
    return [message for author, _, message in commits if not author.endswith("[bot]")][:RECENT]


def commitlint_config(root: Path) -> str:
    for path in (path for pattern in _COMMITLINT_FILES for path in sorted(root.glob(pattern))):
        with suppress(OSError):
            text = read_tail(path, CONFIG_BYTES)
            if path.name != "package.json":
                return text
            if key := re.search(r'"commitlint"\s*:\s*\{', text):
                return text[key.end() :]
    return ""
