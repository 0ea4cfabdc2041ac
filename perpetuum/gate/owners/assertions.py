"""Finds the tests that have lost an assertion. They may pass in both versions, so no run would show it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from perpetuum.core.patterns import pattern
from perpetuum.gate.owners import file_names
from perpetuum.gate.owners.versions import Versions

TEST = pattern(
    r"""\b(?:def (test\w*)\(|func (Test\w+)\(|#\[(?:\w+::)?test\][^{]*?fn (\w+)|@Test\b[^{]*?void (\w+)\("""
    r"""|(?:it|test)(?:\.\w+)?\(\s*["'`](.+?)["'`],)"""
)
ASSERTION = pattern(
    r"\bassert|\bexpect\(|\.should\b|\.raises\(|\brequire\.[A-Z]|\bt\.(?!Run|Log|Hel|Par|end|plan)\w+\("
)
WORD = pattern(r"\w+|[=!<>]=|[<>]")


def weakened(versions: Versions) -> list[str]:
    paths = [each.path for each in versions.differences if each.part == "tests" and file_names.is_code(each.path)]
    now = defaultdict(list)
    for path in paths:
        for name, body in _tests(versions.texts(path)[1]):
            now[name].append(_words(_reached(body)))
    return [
        f"{path}::{name}"
        for path in paths
        for name, body in _tests(versions.texts(path)[0])
        if name in now and not any(all(each in words for each in _assertions(body)) for words in now[name])
    ]


def _tests(source: str) -> Iterator[tuple[str, str]]:
    for this, after in pairwise((*TEST.finditer(source), None)):
        if this:
            yield this[this.lastindex or 0], source[this.end() : after.start() if after else None]


def _assertions(body: str) -> list[str]:
    """In Go, the condition is on the line before."""
    lines = pairwise(("", *_reached(body).split("\n")))
    return [
        _words(above if above.strip().startswith("if ") else line) for above, line in lines if ASSERTION.search(line)
    ]


def _reached(body: str) -> str:
    """Without comments, and up to a `return` that nothing guards."""
    body = re.sub(r"(?m)^\s*(?:#|//).*", "", body)
    indent = re.search(r"\n([ \t]+)\S", body)
    return re.split(rf"\n{indent[1]}return;?[ \t]*\n", body)[0] if indent else body


def _words(code: str) -> str:
    return f" {' '.join(WORD.findall(code))} "
