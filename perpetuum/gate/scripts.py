"""Follows a command line to the programs and scripts that it runs."""

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from perpetuum.core.patterns import pattern
from perpetuum.system.files import read_tail
from perpetuum.workspace.protection import Protection

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all")
DEFINED_IN = {
    **dict.fromkeys(("make", "gmake"), MAKEFILES),
    **dict.fromkeys(PACKAGE_MANAGERS, ("package.json",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
INTERPRETER = pattern(r"python[\d.]*|pypy\d*|(?:ba|z|da)?sh|node|tsx|ts-node|deno|ruby|perl|php|Rscript|julia|run")
WRAPPER = pattern(r"env|time|timeout|nice|exec|command|npx|uvx?|poetry|pdm|pipenv|if|then|do|!|\d+[smh]?|\w+=.*")
SHELL_SCRIPT = pattern(r"#!.*\b(?:ba|z|da)?sh\b")
FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
DEPTH = 6
SCRIPT_BYTES = 1024**2

Read = Callable[[Path], str | None]
"""A file's text, or None if there is no such file."""


class Call(NamedTuple):
    words: tuple[str, ...]
    """From the program's name on."""
    cwd: Path
    script: Path | None = None
    decides: bool = True
    """Its exit status is the check's. Otherwise it may be the very thing that is tested."""
    expanded: bool = False
    """The calls that it makes follow."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


def on_disk(path: Path) -> str | None:
    return read_tail(path, SCRIPT_BYTES) if os.path.isfile(path) else None  # noqa: PTH113


def calls_of(line: str, cwd: Path, read: Read) -> list[Call]:
    return list(_Follower(read).line(line, cwd, DEPTH, decides=True))


def unprotected_scripts(lines: tuple[str, ...], protection: Protection, root: Path, cwd: Path) -> list[str]:
    root = root.resolve()
    found = (call.script for line in lines for call in calls_of(line, cwd, on_disk) if call.script)
    real = (Path(os.path.realpath(script)) for script in found)
    paths = {path.relative_to(root).as_posix() for path in real if root in path.parents}
    installed = re.compile(r"(?:^|/)(?:node_modules|\.?venv|\.git)/")
    return sorted(
        path
        for path in paths
        if protection.in_scope(path) and not protection.protects(path) and not installed.search(path)
    )


def is_shell_script(path: Path, text: str) -> bool:
    return path.suffix in (".sh", ".bash", ".bats") or bool(SHELL_SCRIPT.match(text))


class _Follower(NamedTuple):
    read: Read

    def line(self, line: str, cwd: Path, depth: int, *, decides: bool) -> Iterator[Call]:
        for words, is_examined in _commands(line) if depth else ():
            if words[0] == "cd" and words[1:]:
                cwd = cwd / words[1]
            else:
                yield from self._command(words, cwd, depth - 1, decides and not is_examined)

    def _command(self, words: list[str], cwd: Path, depth: int, decides: bool) -> Iterator[Call]:
        """Only what is run counts: `ruff check app.py` names a file that is there to be changed."""
        interpreted = False
        for at, word in enumerate(words):
            program, rest = word.rpartition("/")[2], words[at + 1 :]
            if interpreted and rest and word == "-m":
                module = rest[0].replace(".", "/")
                places = (cwd / top / f"{module}{end}" for top in (".", "src") for end in (".py", "/__main__.py"))
                if script := next((each for each in places if self.read(each) is not None), None):
                    yield Call(tuple(rest), cwd, script, decides)
                else:
                    yield from self._command(rest, cwd, depth, decides)
                return
            if interpreted and rest and re.fullmatch(r"-[a-z]*c", word):
                yield from self.line(rest[0], cwd, depth, decides=decides)
                return
            if program in DEFINED_IN:
                yield from self._behind(Call((word, *rest), cwd, decides=decides), depth)
                return
            if INTERPRETER.fullmatch(program) or word in (".", "source"):
                interpreted = True
            elif not (word.startswith("-") or WRAPPER.fullmatch(word)):
                text = self.read(cwd / word) if interpreted or "/" in word else None
                if text is not None:
                    is_shell = is_shell_script(cwd / word, text)
                    yield Call((word, *rest), cwd, cwd / word, decides, expanded=is_shell)
                    yield from self.line(_without_comments(text), cwd, depth, decides=False) if is_shell else ()
                    return
                if not (at and words[at - 1].startswith("-")):
                    yield Call((word, *rest), cwd, decides=decides)
                    return
        yield Call(tuple(words), cwd, decides=decides)

    def _behind(self, call: Call, depth: int) -> Iterator[Call]:
        after = dict(pairwise(part for argument in call.words[1:] for part in argument.split("=", 1)))
        cwd = call.cwd / next((after[option] for option in FOLDER_OPTIONS if option in after), ".")
        names = [after[option] for option in ("-f", "--file") if option in after and "make" in call.program]
        file = next((cwd / name for name in names or DEFINED_IN[call.program] if self.read(cwd / name)), None)
        lines = _lines_in(self.read(file) or "", targets_of(call), call.program) if file else []
        yield call._replace(cwd=cwd, script=file, expanded=bool(lines))
        for line in lines:
            yield from self.line(line, cwd, depth, decides=call.decides)


def targets_of(call: Call) -> list[str]:
    """Of make, npm and their like."""
    words = (word for before, word in pairwise(call.words) if before not in (*FOLDER_OPTIONS, "-f", "--file"))
    return ["test" if word == "t" else word for word in words if not word.startswith("-") and "=" not in word]


def _without_comments(script: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", script)


def _commands(line: str) -> list[tuple[list[str], bool]]:
    """The words of each, and whether the line goes on to look at its output."""
    lexer = shlex.shlex(line.replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    joints = []
    with suppress(ValueError):  # The shell will say what is wrong with the quoting.
        for word in lexer:
            if word and not word.strip("();|&"):
                commands.append([])
                joints.append(word)
            else:
                commands[-1].append(re.sub(r"^\$(?:PWD|\{PWD\})/", "./", word).replace("$(MAKE)", "make"))
    followers = (*commands[1:], [])
    return [
        (words, (joint in ("|", ")") or (">" in words and bool(after))) and after[:1] not in (["tee"], ["tail"]))
        for words, joint, after in zip(commands, (*joints, ""), followers, strict=True)
        if words
    ]


def _lines_in(text: str, targets: list[str], program: str) -> list[str]:
    """The commands that a package.json or Makefile gives for these targets."""
    if program in PACKAGE_MANAGERS:
        with suppress(ValueError, KeyError, TypeError):
            scripts = json.loads(text.removeprefix("\ufeff"))["scripts"]
            names = (f"{when}{target}" for target in targets for when in ("pre", "", "post"))
            return [str(scripts[name]) for name in names if name in scripts]
    if "make" not in program:
        return []
    rules = re.findall(r"^(\w[^:=\n]*):(?!=)(.*)\n((?:\t.*\n?)*)", text.replace("$(MAKE)", "make"), re.M)
    chosen = [rule for rule in rules if set(rule[0].split()) & set(targets)] or rules[:1]
    known = {name for rule in rules for name in rule[0].split()}
    needed = (f"make {name}" for _, names, _ in chosen for name in names.split() if name in known)
    return [*needed, *(line.lstrip("\t@-") for _, _, body in chosen for line in body.splitlines())]
