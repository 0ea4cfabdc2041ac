"""What an attempt's diff says about a test, where the results alone cannot tell."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice, takewhile

from perpetuum.core.patterns import pattern
from perpetuum.core.position import Change
from perpetuum.gate.outcomes import own_name

ALIKE = 0.8
BODY_LINES = 40
SKIPPING = pattern(r"skip|xfail|\btodo\b|\bx(?:it|test|describe)\b|@disabled|@ignore", re.I)
DEFINES_TEST = pattern(r"""^\s*(?:(?:async )?def (test\w*)\(|(?:test|it)(?:\.\w+)?\(["'`](.+?)["'`],)""", re.M)
TITLE = pattern(r"""(?:(?<=\bit\()|(?<=\btest\())(["'`])((?:\\.|[^\\\n])+?)\1""")
MARKS_SKIP = pattern(r"\.(?:skip(?:if|If|Unless)?|xfail|todo)\b")
NARROWS_RUN = pattern(r"\b(?:(?:it|test|describe|suite)\.(?:only|skip)|[xf](?:it|describe)(?=\([\"'`])|xtest)\b")
TEST_FILE = pattern(r"(?:^|/)test_[^/]*\.py$|_test\.py$|(?:\.(?:test|spec)|\b_*tests?_*/.*)\.[cm]?[jt]sx?$")


class Edits:
    def __init__(self, diff: Callable[[], str], changes: Sequence[Change]) -> None:
        """`diff` is called only when a test has gone missing or a file did not load."""
        self._diff = diff
        self.added_files = {change.path for change in changes if change.added}
        self._deleted_files = {change.path for change in changes if change.deleted}
        self.old_test_files = [change.path for change in changes if not change.added and TEST_FILE.search(change.path)]
        self._bodies: dict[tuple[str, str], list[str] | None] = {}
        self._line_of: dict[tuple[str, str], int] = {}

    @cached_property
    def adds_skip(self) -> bool:
        return any(SKIPPING.search(line) for line in self._lines if line.startswith("+"))

    @cached_property
    def narrows_run(self) -> bool:
        before, after = (len(NARROWS_RUN.findall(self._text[sign])) for sign in "-+")
        return after > before

    def deletes(self, file: str) -> bool:
        return file in self._deleted_files or f"{file.replace('.', '/')}.py" in self._deleted_files

    def strikes_out(self, test: str) -> bool:
        """The line that names the test was removed, or came back as a skip."""
        if self._body("-", test) is None:
            return self.deletes(test.partition("::")[0])
        again = self._body("+", test)
        return again is None or bool(SKIPPING.search(" ".join(again[:3])))

    def removed_from(self, file: str) -> list[str]:
        """The tests that left a file and arrived nowhere, going by its source alone."""
        came = _defined_in(self._text["+"])
        left = (test for test in _defined_in(self._side_of(file, "-")) if test not in came)
        return [test for test in left if not any(self.renames(test, each) for each in came)]

    def skips_more_in(self, file: str) -> bool:
        before, after = (len(MARKS_SKIP.findall(self._side_of(file, sign))) for sign in "-+")
        return after > before

    def spells_out(self, old: str, new: str) -> bool:
        return self._body("-", old) is not None or self._body("+", new) is not None

    def renames(self, old: str, new: str) -> bool:
        """The code that left under the old name is nearly the code that came under the new one."""
        left, came = self._body("-", old), self._body("+", new)
        return left is not None and came is not None and SequenceMatcher(None, left, came, False).ratio() >= ALIKE

    def same_code(self, old: str, new: str) -> bool:
        """Of two tests that `renames` has paired, as far as the diff shows both."""
        return self._code("-", old) == self._code("+", new)

    def distance(self, old: str, new: str) -> int:
        """In lines of the diff. Where only names changed, this alone tells which became which."""
        if self._body("-", old) is None or self._body("+", new) is None:
            return len(self._lines) + len(set(old.split()) ^ set(new.split()))
        return abs(self._line_of["-", _bare(old)] + 1 - self._line_of["+", _bare(new)])

    @cached_property
    def _patch(self) -> str:
        return self._diff()

    @cached_property
    def _lines(self) -> list[str]:
        return ["" if line.startswith(("--- ", "+++ ")) else line for line in self._patch.split("\n")]

    @cached_property
    def _sections(self) -> dict[str, list[str]]:
        """The diff of each file, under its old name."""
        sections = (section.partition("\n") for section in f"\n{self._patch}".split("\ndiff --git a/"))
        return {names.partition(" b/")[0]: rest.split("\n") for names, _, rest in sections}

    def _side_of(self, file: str, sign: str) -> str:
        lines = self._sections.get(file) or self._sections.get(f"{file.replace('.', '/')}.py", [])
        return "\n".join(line[1:] for line in lines if line[:1] == sign and line[:4] != f"{sign * 3} ")

    @cached_property
    def _text(self) -> dict[str, str]:
        """One side of the diff, with every other line left blank."""
        return {sign: "\n".join(line[1:] if line[:1] == sign else "" for line in self._lines) for sign in "+-"}

    def _body(self, sign: str, test: str) -> list[str] | None:
        """The words of the changed lines, from the one that names the test to the next gap."""
        name = _bare(test)
        if (sign, name) not in self._bodies:
            text, words = self._text[sign], None
            if found := self._find(sign, name):
                self._line_of[sign, name] = text.count("\n", 0, found.start())
                lines = text[text.rfind("\n", 0, found.start()) + 1 : found.end() + 8000].split("\n")
                body = "\n".join(islice(takewhile(str.strip, lines), BODY_LINES))
                words = re.findall(r"\w+", body.replace(found[0], " NAME ", 1))
            self._bodies[sign, name] = words
        return self._bodies[sign, name]

    def _find(self, sign: str, name: str) -> re.Match[str] | None:
        text, spelt = self._text[sign], re.escape(name)
        if name and name in text and (found := re.search(rf"""["'`]{spelt}["'`]|\b{spelt} ?\(""", text)):
            return found
        # Jest puts the names of the suites in front, with nothing but spaces between.
        words = name.split(" ")
        return next(filter(None, (self._titles[sign].get(" ".join(words[at:])) for at in range(len(words)))), None)

    @cached_property
    def _titles(self) -> dict[str, dict[str, re.Match[str]]]:
        return {
            sign: {found[2].replace("\\", ""): found for found in reversed(list(TITLE.finditer(text)))}
            for sign, text in self._text.items()
        }

    def _code(self, sign: str, test: str) -> list[str]:
        """The words and signs of a test, unchanged lines included, without its name."""
        found = self._find(sign, _bare(test))
        assert found
        hunk = takewhile(lambda line: line[:1] in "+- \\", self._lines[self._line_of[sign, _bare(test)] :])
        first, *rest = (line[1:] for line in hunk if line[:1] in (sign, " ") and line[1:].strip())
        inside = takewhile(lambda line: _indent(line) > _indent(first), rest)
        return re.findall(r"""\w+|[^\w\s"'`,;]""", "\n".join((first.replace(found[0], "", 1), *inside)))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _defined_in(source: str) -> list[str]:
    return [python or javascript for python, javascript in DEFINES_TEST.findall(source)]


def _bare(test: str) -> str:
    """As the source spells it: without file, class or parameters."""
    return re.sub(r"\[.*\]$", "", own_name(test))
