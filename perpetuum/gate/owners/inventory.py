"""Which files of a tree are the owner's tests, going by names, by what the checks run, and by who refers to them."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Literal

from perpetuum.core.contract import Settings
from perpetuum.core.patterns import pattern
from perpetuum.gate import scripts
from perpetuum.gate.owners import file_names
from perpetuum.gate.scripts import Call
from perpetuum.ratchet.objects import Objects
from perpetuum.workspace.base import working_folder

Part = Literal["tests", "settings"]
"""A linter is held to the owner's settings, but may well want the tests to change."""

FILE_BYTES = 4 * 1024**2
LINTER = pattern(
    r"(?:ruff|flake8|pyflakes|pycodestyle|pylint|mypy|(?:based)?pyright|ty|black|isort|bandit|pre-commit|codespell"
    r"|eslint|oxlint|prettier|biome|tsc|stylelint|standard|xo|shellcheck|rubocop|gofmt|staticcheck|golangci-lint"
    r"|rustfmt|go vet|cargo (?:\+\S+ )?(?:clippy|fmt|check))(?: |$)"
)
PLUMBING = frozenset({"echo", "printf", "set", "export", "true", "exit", "tee", "tail", "head", "fi", "mkdir"})
ASSERTS = pattern(r"\bassert|\bexpect\(|\btesting\.T\b|\bpytest\b|\bunittest\b")
SETTINGS_OPTIONS = frozenset({"-c", "--config", "--config-file", "--rcfile", "--require", "--import"})


class Inventory:
    def __init__(self, objects: Objects, tree: str, root: Path, settings: Settings, tests: Collection[str]) -> None:
        """`tree` is the owner's, and `tests` are the names that the checks reported there."""
        self._objects, self._tree, self._root, self._tests = objects, tree, root, tests
        self._lines, self._folder = (*settings.check, *settings.final_check), working_folder(root, settings)
        self._texts: dict[str, str | None] = {}

    def part_of(self, path: str) -> Part | None:
        """For a file that has no other job."""
        if file_names.SETTINGS.search(path) or path in self._named_by_checks or self._configures_a_tool(path):
            return "settings"
        return "tests" if file_names.is_test(path) or self._serves_only_tests(path) else None

    def only_lints(self, line: str) -> bool:
        calls = [call for call in self._calls[line] if not call.expanded and call.program not in PLUMBING]
        return bool(calls) and all(LINTER.match(" ".join((call.program, *call.words[1:]))) for call in calls)

    def targets_in(self, path: str) -> set[str] | None:
        """What the checks ask of this Makefile. None if they do not use it."""
        calls = [call for call in self._all_calls if call.script and self._relative(call.script) == path]
        return {target for call in calls for target in scripts.targets_of(call) or [""]} if calls else None

    def runs(self, *programs: str) -> list[Call]:
        return [call for call in self._all_calls if call.program in programs]

    def holds_tests(self, path: str) -> bool:
        return path in self._files_with_tests

    def has_tests_for(self, line: str, *, counted: bool) -> bool:
        """Of a check that reported none. `counted`: it reports tests now, and the owner's would be among them."""
        runs_a_script = any(call.script and self._relative(call.script) in self.scripts for call in self._calls[line])
        others = (path for path in self._paths if file_names.is_test_code(path) and (self.text(path) or "").strip())
        return runs_a_script or (not (counted and self._tests) and any(others))

    @cached_property
    def scripts(self) -> set[str]:
        """Those that the checks run, without the program that they put to the test."""
        found = set()
        for call in self._all_calls:
            if call.script and (path := self._relative(call.script)) and call.program not in scripts.DEFINED_IN:
                found |= {path} if call.decides or file_names.NAMED_FOR_CHECKING.search(path) else set()
        return found

    @cached_property
    def _named_by_checks(self) -> set[str]:
        found = set(self.scripts)
        for call in self._all_calls:
            words = [part for word in call.words for part in word.split("=", 1)]
            values = (value for option, value in pairwise(words) if option in SETTINGS_OPTIONS)
            found |= {path for value in values if self.text(path := self._relative(call.cwd / value)) is not None}
            if call.script and call.program in ("just", "rake", "task"):
                found.add(self._relative(call.script))
        return found - {"pyproject.toml", "setup.cfg", "package.json"}

    def _configures_a_tool(self, path: str) -> bool:
        name = PurePosixPath(path).name
        if re.fullmatch(r"tsconfig(\.\w+)*\.json", name):
            return bool(self.runs("tsc", "vue-tsc"))
        if re.fullmatch(r"vite\.config\.\w+", name):
            return bool(self.runs("vitest"))
        if name in scripts.MAKEFILES and self.text(path) is None:  # A new one may go before the owner's.
            return any(call.script and self._relative(call.cwd / name) == path for call in self.runs("make", "gmake"))
        if path.endswith(".pyi") and self.text(path) is None:  # A type checker reads it instead of the code.
            return self.text(path[:-1]) is not None
        if found := file_names.STANDS_IN_FOR_A_TOOL.match(path):
            return not any(each.startswith(found[0]) for each in self._paths)
        return False

    def _serves_only_tests(self, path: str) -> bool:
        name = PurePosixPath(path).name
        if not file_names.is_code(path):
            if self.holds_tests(path) or (name.endswith((".md", ".rst", ".txt")) and self._is_doctest(path)):
                return True
            return bool(file_names.SAMPLES.search(name)) and self._only_tests_mention(name, path)
        stem = file_names.stem_of(path)
        if not file_names.HELPER.search(stem) or not ASSERTS.search(self.text(path) or ""):
            return False
        is_tested = any(file_names.is_test(each) and stem in file_names.stem_of(each) for each in self._paths)
        return not is_tested and self._only_tests_mention(stem, path)

    def _is_doctest(self, path: str) -> bool:
        return any(path in call.words for call in self.runs("doctest"))

    def _only_tests_mention(self, word: str, but: str) -> bool:
        found = self._objects.git.ask("grep", "-lzwF", "-e", word, self._tree) or ""
        paths = {each.partition(":")[2] for each in found.split("\0") if each} - {but}
        users = [path for path in paths if file_names.is_code(path)]
        named = any(word in line for line in self._lines)
        tests = (file_names.is_test(path) or file_names.SETTINGS.search(path) or path in self.scripts for path in users)
        return (named or bool(users)) and all(tests)

    def text(self, path: str) -> str | None:
        if path not in self._texts:
            content = self._objects.read([f"{self._tree}:{path}"] if path else [], FILE_BYTES)
            self._texts[path] = next((each.decode(errors="replace") for each in content.values()), None)
        return self._texts[path]

    @cached_property
    def _calls(self) -> dict[str, list[Call]]:
        return {
            line: scripts.calls_of(line, self._folder, lambda path: self.text(self._relative(path)))
            for line in self._lines
        }

    @cached_property
    def _all_calls(self) -> list[Call]:
        return [call for calls in self._calls.values() for call in calls]

    @cached_property
    def _paths(self) -> Collection[str]:
        return self._objects.entries(self._tree).keys()

    @cached_property
    def _files_with_tests(self) -> set[str]:
        return {test.partition("::")[0] for test in self._tests if "::" in test}

    def _relative(self, path: Path) -> str:
        """Empty for one outside the checkout."""
        plain = Path(os.path.normpath(path))
        return plain.relative_to(self._root).as_posix() if self._root in plain.parents else ""
