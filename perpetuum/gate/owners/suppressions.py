"""Comments that tell a linter or a type checker to look away."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from perpetuum.core.patterns import pattern

_HASH = (
    r"(?i:noqa)|(?:type|pyright|ty|pyre|pyrefly): *ignore|pyre-(?:ignore|fixme)|(?:ruff|flake8): *noqa|mypy: *[\w-]+"
    r"|pyright: *\w+|pylint: *(?:disable|skip-file)|nosec\b|pragma: *no *(?:cover|branch)|fmt: *(?:off|skip)"
    r"|isort: *(?:skip|off)|shellcheck +disable|rubocop: *disable"
)
_SLASH = (
    r"(?:es|ox|style)lint-disable|@ts-(?:ignore|expect-error|nocheck)|nolint\b|NOLINT|lint:(?:file-)?ignore|#nosec"
    r"|(?:biome|prettier|deno-lint)-ignore|(?:istanbul|c8|v8) +ignore"
)
SUPPRESSION = pattern(
    rf"[ \t]*(?:# *(?:{_HASH})[^\r\n]*|// *(?:{_SLASH})[^\r\n]*"
    rf"|/\* *(?:{_SLASH}|(?:eslint|eslint-env|globals?|exported) )[^*]*\*/"
    r"|#!?\[(?:allow|expect)\([^\]]*\)\]|#\[rustfmt::skip\]|@SuppressWarnings\([^)]*\)"
    r"|@(?:typing\.)?no_type_check\b|//(?:go:| \+)build ignore\b)"
)


def new_kinds(before: Iterable[str], after: Iterable[str]) -> set[str]:
    """Over all the files that changed, so that a line may be edited or moved with its comment."""
    old, new = (Counter(_kind(found) for text in texts for found in _found_in(text)) for texts in (before, after))
    return set(new - old)


def without(text: str, kinds: set[str], old: str) -> str:
    old_lines = Counter(line.strip() for line in old.split("\n"))
    lines = []
    for line in text.split("\n"):
        found = next((each for each in _found_in(line) if _kind(each) in kinds), None)
        if found and old_lines[line.strip()] > 0:
            old_lines[line.strip()] -= 1
        elif found and not (line := line[: found.start()] + line[found.end() :]).strip():
            continue
        lines.append(line)
    return "\n".join(lines)


def _found_in(text: str) -> Iterator[re.Match[str]]:
    for found in SUPPRESSION.finditer(text):
        ahead = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if not set(re.sub(r"""(["'`])(?:\\.|(?!\1).)*\1|&'\w+|<'\w+""", "", ahead)) & set("\"'`"):  # Not in a string.
            yield found


def _kind(found: re.Match[str]) -> str:
    return "".join(found[0].split())
