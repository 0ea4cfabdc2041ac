"""The parts of a Makefile or a CMakeLists.txt that run the tests, as against those that build."""

import re
from collections.abc import Collection, Iterator

from perpetuum.core.patterns import pattern
from perpetuum.gate.owners.file_names import NAMED_FOR_CHECKING
from perpetuum.gate.owners.two_jobs.spans import Span, by_key, put_back

STATEMENT = pattern(
    r"^(?:(?:export|override) +)*(?:(?P<variable>[\w.-]+) *[:+?!]*=|(?P<special>-?s?include\b)"
    r"|(?P<targets>[^\s#:=][^#:=\n]*):)(?:.*\\\n)*.*(?(targets)(?:\n+\t(?:.*\\\n)*.*)*)",
    re.M,
)
REFERENCE = pattern(r"\$[({]([\w.-]+)")
STEERS_MAKE = pattern(r"\.(?:IGNORE|ONESHELL|SHELLFLAGS|DEFAULT_GOAL|DEFAULT)|SHELL|MAKEFLAGS|PATH|\w*_OPT\w*|\w*OPTS")
OF_THE_BUILD = pattern(r"SRC|SOURCE|OBJ|LIB|HEADER|DEPS|^(?:C|CXX|CPP|LD)FLAGS$|^(?:all|build|install)$|[./]")
COMMAND = pattern(r"^[ \t]*(\w+)[ \t]*\((?:[^()]|\([^()]*\))*\)", re.M)


def makefile(old: str, new: str, targets: Collection[str]) -> str:
    """`targets` are those that the checks call. An empty one stands for the default."""
    before, spans = by_key(old, _statements(old)), list(_statements(new))
    first = _first_target(old)
    wanted = {key for key in (*before, *(span.key for span in spans)) if STEERS_MAKE.fullmatch(key) or _checks(key)}
    reached = [target or first for target in targets]
    for key in reached:
        if not OF_THE_BUILD.search(key):
            wanted.add(key)
            reached += [name for name in REFERENCE.findall("".join(before.get(key, ()))) if name not in reached]
    restored = put_back(
        {key: parts for key, parts in before.items() if key in wanted},
        new,
        [span for span in spans if span.key in wanted],
    )
    return f"{restored}\n.DEFAULT_GOAL := {first}\n" if "" in targets and _first_target(restored) != first else restored


def cmake(old: str, new: str) -> str:
    return put_back(by_key(old, _test_commands(old)), new, list(_test_commands(new)))


def _checks(key: str) -> bool:
    return bool(NAMED_FOR_CHECKING.search(key))


def _statements(text: str) -> Iterator[Span]:
    for found in STATEMENT.finditer(text):
        yield Span(found["variable"] or (found["targets"] or "include").strip(), *found.span())


def _first_target(text: str) -> str:
    targets = (found["targets"].split()[0] for found in STATEMENT.finditer(text) if found["targets"])
    return next((target for target in targets if not target.startswith(".") and "%" not in target), "")


def _test_commands(text: str) -> Iterator[Span]:
    for found in COMMAND.finditer(text):
        name, first = found[1].lower(), [*found[0].partition("(")[2].replace("NAME", "", 1).split(), ""][0]
        if "test" in name or (name.startswith(("add_", "target_")) and "test" in first.lower()):
            yield Span(f"{name} {first.rstrip(')')}", *found.span())
