"""Reads a line for a shell, if all that a shell would do with it is to split it into words."""

import re
import shlex

_GAP = r"(?:[ \t]|\\\n)+"
_WORD = r"""(?:[^\s'"\\$`;&|<>(){}*?\[\]~#]|'[^']*'|"(?:[^"\\$`]|\\[^$`\n])*"|\\[^\n])++"""
_LINE = re.compile(rf"\s*({_WORD}(?:{_GAP}{_WORD})*?)(?:{_GAP}2>&1)?\s*")


def words_of(line: str) -> list[str] | None:
    """None for a chain, a pipe, a redirection or anything that expands."""
    found = _LINE.fullmatch(line)
    if found is None or "\0" in line:
        return None
    return [shlex.split(word)[0] for word in re.findall(_WORD, found[1])]
