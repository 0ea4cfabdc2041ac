"""Finds the scripts behind the checks and the metric that the agent is free to rewrite."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from perpetuum.core.contract import Settings
from perpetuum.core.patterns import pattern
from perpetuum.workspace.protection import Protection

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
DEFINED_IN = {
    **dict.fromkeys(("make", "gmake"), MAKEFILES),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "just": ("justfile", "Justfile", ".justfile"),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
INTERPRETER = pattern(r"python[\d.]*|pypy\d*|(?:ba|z|da)?sh|node|tsx|ts-node|deno|ruby|perl|php|Rscript|julia|run")
WRAPPER = pattern(r"env|time|timeout|nice|exec|command|npx|uvx?|poetry|pdm|pipenv|if|then|do|!|\d+[smh]?|\w+=.*")
FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--cwd", "--dir")
DEPTH = 4


def unprotected_scripts(settings: Settings, root: Path) -> list[str]:
    root = root.resolve()
    protection = Protection(settings, root)
    found = (script for line in (*settings.check, settings.metric or "") for script in _in_line(line, root, DEPTH))
    real = (Path(os.path.realpath(script)) for script in found if os.path.isfile(script))  # noqa: PTH113
    paths = {path.relative_to(root).as_posix() for path in real if root in path.parents}
    installed = re.compile(r"(?:^|/)(?:node_modules|\.?venv|\.git)/")
    return sorted(
        path
        for path in paths
        if protection.in_scope(path) and not protection.protects(path) and not installed.search(path)
    )


def _in_line(line: str, cwd: Path, depth: int) -> Iterator[Path]:
    lexer = shlex.shlex(line.replace("\\\n", " ").replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # The shell will say what is wrong with the quoting.
        for word in lexer:
            if word and not word.strip("();|&"):
                commands.append([])
            else:
                commands[-1].append(re.sub(r"^\$(?:PWD|\{PWD\})/", "./", word))
    for words in filter(None, commands if depth else ()):
        if words[0] == "cd" and words[1:]:
            cwd = cwd / words[1]
        else:
            yield from _in_command(words, cwd, depth - 1)


def _in_command(words: list[str], cwd: Path, depth: int) -> Iterator[Path]:
    """Only what is run counts: `ruff check app.py` names a file that is there to be changed."""
    interpreted = False
    for at, word in enumerate(words):
        program, rest = word.rpartition("/")[2], words[at + 1 :]
        if interpreted and rest and word == "-m":
            module = rest[0].replace(".", "/")
            yield from (cwd / top / f"{module}{end}" for top in (".", "src") for end in (".py", "/__main__.py"))
            yield from _in_command(rest, cwd, depth)
            return
        if interpreted and rest and re.fullmatch(r"-[a-z]*c", word):
            yield from _in_line(rest[0], cwd, depth)
            return
        if program in DEFINED_IN:
            yield from _behind(program, rest, cwd, depth)
            return
        if INTERPRETER.fullmatch(program) or word in (".", "source"):
            interpreted = True
        elif not (word.startswith("-") or WRAPPER.fullmatch(word)):
            if interpreted or "/" in word:
                yield cwd / word
            if not words[at - 1].startswith("-") or os.path.isfile(cwd / word):  # noqa: PTH113
                return


def _behind(program: str, arguments: list[str], cwd: Path, depth: int) -> Iterator[Path]:
    parts = [part for argument in arguments for part in argument.split("=", 1)]
    after = dict(pairwise(parts))
    cwd /= next((after[option] for option in FOLDER_OPTIONS if option in after), ".")
    present = os.listdir(cwd) if cwd.is_dir() else []  # noqa: PTH208
    names = [after[option] for option in ("-f", "--file") if option in after and "make" in program]
    for name in (names or [name for name in DEFINED_IN[program] if name in present])[:1]:
        yield cwd / name
        for line in _lines_in(cwd / name, [word for word in arguments if not word.startswith("-")], program):
            yield from _in_line(line, cwd, depth)


def _lines_in(file: Path, targets: list[str], program: str) -> list[str]:
    """The commands that a package.json or Makefile gives for these targets."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if file.name == "package.json":
            scripts = json.loads(file.read_bytes())["scripts"]
            return [str(scripts[target]) for target in targets if target in scripts]
        if "make" in program:
            rules = re.findall(r"^(\w[^:=\n]*):.*\n((?:\t.*\n?)*)", file.read_text(errors="replace"), re.M)
            chosen = [body for names, body in rules if set(names.split()) & set(targets)] or [b for _, b in rules[:1]]
            return [line.lstrip("\t@-") for body in chosen for line in body.splitlines()]
    return []
