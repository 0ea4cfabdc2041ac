"""What an attempt's diff says about a test, where the results alone cannot tell."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import chain, islice, takewhile

from perpetuum.core.patterns import pattern
from perpetuum.core.position import Change
from perpetuum.gate.cancel import heeding
from perpetuum.gate.names import containers, file_of, own_name

ALIKE = 0.8
BODY_LINES = 40
SKIPPING = pattern(r"skip|xfail|\btodo\b|\bx(?:it|test|describe)\b|@disabled|@ignore|#\[ignore|expectedFailure", re.I)
DEFINES_TEST = pattern(
    r"""^[ \t]*(?:(?:async )?def (test\w*)\(|(?:test|it)(?:\.\w+)?\(["'`](.+?)["'`],"""
    r"|func (Test(?!Main\()\w*)\("
    r"|#\[(?:\w+::)*test\b.*?\]\s*(?:#\[.*\]\s*)*+(?:pub )?(?:async )?fn (\w+)"
    r"|@(?:Parameterized|Repeated)?Test\b(?:\(.*?\))?\s*(?:@\w+(?:\((?s:.{0,2000}?)\))?\s+)*+(?:\w+ )*void (\w+))",
    re.M,
)
TITLE = pattern(r"""(?:(?<=\bit\()|(?<=\btest\())(["'`])((?:\\.|[^\\\n])+?)\1""")
MARKS_SKIP = pattern(
    r"\.(?:skip(?:if|If|Unless|Test)?|xfail|todo|Skip(?:f|Now)?|expectedFailure)\b|#\[ignore\b|@(?:Disabled|Ignore)\b"
)
NARROWS_RUN = pattern(r"\b(?:(?:it|test|describe|suite)\.(?:only|skip)|[xf](?:it|describe)(?=\([\"'`])|xtest)\b")
TEST_FILE = pattern(
    r"(?:^|/)test_[^/]*\.py$|_test\.(?:py|go)$|(?:\.(?:test|spec)|\b_*tests?_*/.*)\.[cm]?[jt]sx?$"
    r"|\btests/.*\.rs$|\bsrc/test/.*\.java$"
)
SERVES_TESTS = pattern(r"test|spec|fixture|golden|snapshot", re.I)
DEFINED = pattern(r"(?:(?<=def )|(?<=fn )|(?<=func )|(?<=void ))(\w+) ?\(")
CALLED_OR_QUOTED = pattern(r"""\b(\w+) ?\(|["'`](\w+)["'`]""")
WORD = pattern(r"\w+")


class Edits:
    def __init__(
        self,
        diff: Callable[[], str],
        changes: Sequence[Change],
        stop: Callable[[], bool] = lambda: False,
        *,
        may_fold: bool = False,
    ) -> None:
        """`diff` is called only when a test has gone missing or a file did not load.

        `may_fold`: the owner's versions will be run too, so a test may be folded into a table.
        """
        self._diff, self.heed_cancel, self._may_fold = diff, heeding(stop), may_fold
        self.changed_files = {change.path for change in changes}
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

    @cached_property
    def touches_tests(self) -> bool:
        """Or anything that their cases may come from."""
        return any(SERVES_TESTS.search(path) for path in self.changed_files)

    def mentions(self, sign: str, text: str) -> bool:
        """Each word of the text is on that side of the diff, or in the name of a changed file."""
        return all(word in self._words[sign] or word in self._words_of_paths for word in WORD.findall(text))

    def brings(self, test: str) -> bool:
        """The test is new in the source, or lies in a file that is."""
        file = test.partition("::")[0]
        return file in self.added_files or (self._body("+", test) is not None and self._body("-", test) is None)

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
        left = (test for test in _only_defined_on(self._sections_of(file), "-") if test not in self._arrivals)
        return [test for test in left if not any(self.renames(test, each) for each in self._arrivals)]

    def skips_more_in(self, file: str) -> bool:
        before, after = (len(MARKS_SKIP.findall(_side_of(self._sections_of(file), sign))) for sign in "-+")
        return after > before

    def spells_out(self, old: str, new: str) -> bool:
        return self._body("-", old) is not None or self._body("+", new) is not None

    def renames(self, old: str, new: str) -> bool:
        """The code that left under the old name is nearly the code that came under the new one."""
        self.heed_cancel()
        left, came = self._body("-", old), self._body("+", new)
        return left is not None and came is not None and SequenceMatcher(None, left, came, False).ratio() >= ALIKE

    def folds(self, old: str, new: str) -> bool:
        """Every word and value that the old test has lost has come back in its file, as in a table of cases."""
        file = file_of(old)
        if not (self._may_fold and file and file == file_of(new)) or self._body("-", old) is None:
            return False
        lines = (line for section in self._sections_of(file) for line in section.split("\n"))
        added = set(WORD.findall("\n".join(line for line in lines if line[:1] == "+" and line[:4] != "+++ ")))
        lost = self._words["-"].intersection(self._code("-", old))
        return bool(lost) and lost <= added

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
        """The diff of each file, under its old name and under each pattern that it matches."""
        found = defaultdict(list)
        for section in f"\n{self._patch}".split("\ndiff --git a/"):
            names, _, rest = section.partition("\n")
            file = names.partition(" b/")[0]
            for name in (file, *(each for each in containers(file) if "*" in each)):
                found[name].append(rest)
        return found

    def _sections_of(self, file: str) -> list[str]:
        file = file.partition("::")[0]
        return self._sections.get(file) or self._sections.get(f"{file.replace('.', '/')}.py", [])

    @cached_property
    def _arrivals(self) -> dict[str, None]:
        return dict.fromkeys(
            test for file in self._patch.split("\ndiff --git ") for test in _only_defined_on([file], "+")
        )

    @cached_property
    def _words(self) -> dict[str, set[str]]:
        return {sign: set(WORD.findall(text)) for sign, text in self._text.items()}

    @cached_property
    def _words_of_paths(self) -> set[str]:
        return set(WORD.findall(" ".join(self.changed_files)))

    @cached_property
    def _text(self) -> dict[str, str]:
        """One side of the diff, with every other line left blank."""
        return {sign: "\n".join(line[1:] if line[:1] == sign else "" for line in self._lines) for sign in "+-"}

    def _body(self, sign: str, test: str) -> list[str] | None:
        """The words of the changed lines, from the one that names the test to the next gap."""
        name = _bare(test)
        if (sign, name) not in self._bodies:
            self.heed_cancel()
            text, words = self._text[sign], None
            if found := self._find(sign, name):
                self._line_of[sign, name] = bisect_left(self._line_ends[sign], found.start())
                lines = text[text.rfind("\n", 0, found.start()) + 1 : found.end() + 8000].split("\n")
                body = "\n".join(islice(takewhile(str.strip, lines), BODY_LINES))
                words = re.findall(r"\w+", body.replace(found[0], " NAME ", 1))
            self._bodies[sign, name] = words
        return self._bodies[sign, name]

    def _find(self, sign: str, name: str) -> re.Match[str] | None:
        if found := self._names[sign].get(name) or self._titles[sign].get(name):
            return found
        if not WORD.fullmatch(name) and name and self._words[sign].issuperset(WORD.findall(name)):
            # Starting with the name itself lets the search skip ahead.
            spelt, quote = re.escape(name), "[\"'`]"
            if found := re.search(rf"{spelt}(?:(?<={quote}{spelt})(?={quote})| ?\()", self._text[sign]):
                return found
        # Jest puts the names of the suites in front, with nothing but spaces between.
        words = name.split(" ")
        return next(filter(None, (self._titles[sign].get(" ".join(words[at:])) for at in range(len(words)))), None)

    @cached_property
    def _names(self) -> dict[str, dict[str, re.Match[str]]]:
        """Where each word is defined, or else first called or quoted. A test is often named after what it calls."""
        names: dict[str, dict[str, re.Match[str]]] = {"+": {}, "-": {}}
        for sign, text in self._text.items():
            for found in chain(DEFINED.finditer(text), CALLED_OR_QUOTED.finditer(text)):
                self.heed_cancel()
                names[sign].setdefault(found[1] or found[2], found)
        return names

    @cached_property
    def _line_ends(self) -> dict[str, list[int]]:
        return {sign: [found.start() for found in re.finditer("\n", text)] for sign, text in self._text.items()}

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


def _side_of(sections: list[str], sign: str) -> str:
    """With the unchanged lines, since in Rust and Java one of those may be what makes a function a test."""
    lines = (line for section in sections for line in section.split("\n"))
    return "\n".join(line[1:] for line in lines if line[:1] in (sign, " ") and line[:4] != f"{sign * 3} ")


def _only_defined_on(sections: list[str], sign: str) -> list[str]:
    sides = {each: Counter(map("".join, DEFINES_TEST.findall(_side_of(sections, each)))) for each in "+-"}
    return list(sides.pop(sign) - sides.popitem()[1])


def _bare(test: str) -> str:
    """As the source spells it: without file, class or parameters."""
    return re.sub(r"\[.*\]$", "", own_name(test))
