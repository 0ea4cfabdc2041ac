"""Many linters pass over what git ignores, even if git tracks it."""

from collections.abc import Collection
from contextlib import suppress

NAMES = (".gitignore", ".ignore")


def restored(old: str, new: str, code: Collection[str]) -> str:
    """Without the new lines that hide any of `code`, whose paths start at the file's own folder."""
    from pathspec import GitIgnoreSpec

    def hides_code(line: str) -> bool:
        with suppress(ValueError):
            return any(GitIgnoreSpec.from_lines([line]).match_files(code))
        return False

    known = set(old.splitlines())
    return "".join(
        line for line in new.splitlines(True) if line.rstrip("\r\n") in known or not hides_code(line.rstrip())
    )
