"""The tests inside Rust source: items that only a test build has, and examples in documentation."""

import re
from collections.abc import Collection, Iterator

from perpetuum.core.patterns import pattern
from perpetuum.gate.owners.two_jobs.spans import Span, by_key, put_back, swap_shared

NOT_CODE = pattern(r"""//[^\n]*|/\*.*?\*/|\b[bc]?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""", re.S)
ITEM = pattern(
    r"(?P<attributes>(?:#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*)+)(?:pub(?:\([^)]*\))?\s+)?(?:(?:async|unsafe)\s+)*"
    r"(?P<name>(?:mod|fn|struct|enum|const|static|type|trait|macro_rules!)\s+\w+|use\b|impl\b|extern\b|\w+!)"
)
FOR_TESTS = pattern(r"#\[\s*(?:cfg\(\s*(?:all\(\s*)?test\b|(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b)")
IS_TEST = pattern(r"#\[\s*(?:\w+::)*(?:test|rstest|test_case|quickcheck)\b")
BRACKET = pattern(r"[(\[{}\]);]")
DOCUMENTATION = pattern(r"(?:^[ \t]*///.*\n)+|(?:^[ \t]*//!.*\n)+", re.M)
DOCUMENTED = pattern(r"\b(?:fn|struct|enum|trait|mod|type|const|macro_rules!)\s+\w+")
IMPL = pattern(r"^(?:impl|pub trait|trait)\b.*", re.M)


def restored(old: str, new: str, old_elsewhere: Collection[str], new_elsewhere: Collection[str]) -> str:
    """`elsewhere` are the other Rust files that changed. Tests may move between them with the code that they test."""
    had, has = _tests(old), _tests(new)
    moved_out = had - has and had <= has.union(*map(_tests, new_elsewhere))
    moved_in = had < has and not (has - had).isdisjoint(set().union(*map(_tests, old_elsewhere)))
    if not (moved_out or moved_in):
        new = put_back(by_key(old, _items(old, FOR_TESTS)), new, list(_items(new, FOR_TESTS)))
    before, spans = by_key(old, _examples(old)), list(_examples(new))
    changed = {key for key, parts in by_key(new, spans).items() if _code_of(parts) != _code_of(before.get(key, []))}
    return swap_shared({key: before[key] for key in changed & before.keys()}, new, spans)


def _tests(source: str) -> set[str]:
    return {"".join(source[span.start : span.end].split()) for span in _items(source, IS_TEST)}


def _items(source: str, marked: re.Pattern[str]) -> Iterator[Span]:
    code, end = NOT_CODE.sub(lambda found: " " * len(found[0]), source), 0
    for item in ITEM.finditer(code):
        if item.start() >= end and marked.search(item["attributes"]):
            end = _end_of(code, item.end(), ends_at_brace=item["name"].split()[0] not in ("use", "const", "static"))
            yield Span(" ".join(item["name"].split()), item.start(), end)


def _end_of(code: str, start: int, *, ends_at_brace: bool) -> int:
    depth = 0
    for found in BRACKET.finditer(code, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth < 0:
            return found.start()
        if depth == 0 and (found[0] == ";" or (found[0] == "}" and ends_at_brace)):
            return found.end()
    return len(code)


def _examples(source: str) -> Iterator[Span]:
    for comment in DOCUMENTATION.finditer(source):
        if "```" in comment[0]:
            subject = None if "//!" in comment[0] else DOCUMENTED.search(source, comment.end())
            inside = IMPL.findall(source, 0, comment.start())[-1:] if comment[0][0] in " \t" else []
            yield Span(" ".join((*inside, subject[0] if subject else "the module")), *comment.span())


def _code_of(comments: list[str]) -> list[str]:
    return [block for comment in comments for block in comment.split("```")[1::2]]
