"""The tests inside Python source: doctests, and test functions in a file that the runner was pointed at."""

import ast
import warnings
from collections.abc import Iterator
from itertools import accumulate

from perpetuum.gate.owners.two_jobs.spans import Span, by_key, put_back, swap_shared

Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def restored(old: str, new: str, *, holds_tests: bool) -> str:
    try:
        if ">>>" in old:
            new = swap_shared(by_key(old, _doctests(old)), new, list(_doctests(new)))
        if holds_tests:
            new = put_back(by_key(old, _test_definitions(old)), new, list(_test_definitions(new)))
    except (SyntaxError, ValueError, RecursionError):  # Then it does not load, which the checks will say.
        pass
    return new


def _doctests(source: str) -> Iterator[Span]:
    module, starts = _parsed(source)

    def within(node: ast.Module | Definition, name: str) -> Iterator[Span]:
        if ">>>" in (ast.get_docstring(node) or "") and (text := node.body[0]).end_lineno:
            yield Span(f"{name} {text.col_offset}", starts[text.lineno - 1], starts[text.end_lineno])
        for child in node.body:
            if isinstance(child, Definition):
                yield from within(child, f"{name}.{child.name}")

    return within(module, "")


def _test_definitions(source: str) -> Iterator[Span]:
    module, starts = _parsed(source)
    for node in module.body:
        if isinstance(node, Definition) and node.name.lower().startswith("test") and node.end_lineno:
            first = min(each.lineno for each in (node, *node.decorator_list))
            yield Span(node.name, starts[first - 1], starts[node.end_lineno])


def _parsed(source: str) -> tuple[ast.Module, list[int]]:
    """With the place where each line starts."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(source.removeprefix("\ufeff"))
    return module, list(accumulate((len(line) + 1 for line in source.split("\n")), initial=0))
