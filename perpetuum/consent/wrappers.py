"""Sees through the programs that only start another one: sudo, env, xargs, npx, sh -c and the like."""

import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from pathlib import Path

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish", "su")
UNKNOWN_INPUT = "$(input)"
FOUND = "{}"
"""Stands for any file that `find` picks below its starting point."""

WRAPPERS = {
    "sudo": "-u -g -h -p -C -D -R -T -U --user --group --chdir",
    "doas": "-u -C",
    "env": "-u -C --unset --chdir",
    "xargs": "-a -d -E -I -J -L -n -P -s --max-args --max-procs --delimiter --arg-file",
    "timeout": "-s -k --signal --kill-after",
    "flock": "-w -E --timeout",
    "nice": "-n --adjustment",
    "ionice": "-c -n",
    "stdbuf": "-i -o -e",
    "time": "-f -o",
    "watch": "-n --interval",
    "exec": "-a",
    "uvx": "-p --python --from --with",
    **dict.fromkeys(("npx", "bunx", "pnpx", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx"), "-p --package"),
    **dict.fromkeys(("uv run", "uv tool run"), "-p --python --from --with --extra --group --project --directory"),
    "pipx run": "--spec --python",
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run", "hatch run", "bundle exec"), ""),
    **dict.fromkeys(("python", "python3"), "-X -W"),
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "coproc", "caffeinate", "busybox", "cross-env"), ""),
    **dict.fromkeys(("then", "else", "do", "if", "while", "!", "{"), ""),
}
"""Each wrapper, with those of its options that take a value."""
FOLDER_OPTIONS = {"env": ("-C", "--chdir"), "sudo": ("-D", "--chdir"), "uv run": ("--directory",)}


@dataclass(frozen=True)
class ShellCommand:
    words: list[str]
    cwd: Path
    stdin: str | None = None

    @property
    def program(self) -> str:
        """Without folder, extension or version: `/sbin/mkfs.ext4` is mkfs and `vercel@latest` is vercel."""
        path = self.words[0] if self.words else ""
        return "perpetuum" if path.endswith("perpetuum/__main__.py") else re.split(r"[.@]", path.split("/")[-1])[0]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]


@dataclass(frozen=True)
class Script:
    text: str
    cwd: Path


def unwrap(command: ShellCommand) -> Iterator[ShellCommand | Script]:
    words, program = command.words, command.program
    if not words or (program == "command" and words[1:2] in (["-v"], ["-V"])):
        return
    if re.match(r"\w+=", words[0]):
        yield from unwrap(replace(command, words=words[1:]))
    elif program in ("eval", "trap"):
        yield Script(" ".join(words[1:]), command.cwd)
    elif program in SHELLS or words[0] in ("source", "."):
        yield from _shell(command)
    elif program == "git" and "foreach" in words[1:] and "submodule" in words[1:]:
        yield Script(" ".join(_after_options(words[words.index("foreach") + 1 :], "")), command.cwd)
    elif program == "find":
        yield command
        yield from _find_exec(command)
    elif names := [name for size in (1, 2, 3) if (name := " ".join([program, *words[1:size]])) in WRAPPERS]:
        yield from _wrapped(command, names[0])
    else:
        yield command


def output_of(command: ShellCommand) -> str | None:
    """What the command prints, for the few whose output commonly becomes a command or a path."""
    match command.program:
        case "echo" | "printf":
            words = _after_options(command.words[1:], "")
            return " ".join(word for word in words if not word.startswith("%s")).replace("\\n", "\n")
        case "which" | "command":
            return " ".join(command.operands)
        case "cat" if not command.operands:
            return command.stdin
        case "pwd":
            return str(command.cwd)
        case "mktemp":
            return str(Path(tempfile.gettempdir(), "tmp.XXXXXX"))
        case "find":
            return " ".join(found_by(command))
    return None


def found_by(find: ShellCommand) -> list[str]:
    arguments = [word for word in find.words[1:] if word not in ("-H", "-L", "-P")]
    starts = list(takewhile(lambda word: word[:1] not in "-(!", arguments)) or ["."]
    picks = any(re.fullmatch(r"-(i?(name|path|regex)|empty|newer|[acm](time|min)|size)", word) for word in arguments)
    return [f"{start}/{FOUND}" if picks else start for start in starts]


def _after_options(words: list[str], with_values: str) -> list[str]:
    index = 0
    while index < len(words) and words[index].startswith("-"):
        index += 2 if words[index] in with_values.split() else 1
    return words[index:]


def _wrapped(command: ShellCommand, name: str) -> Iterator[ShellCommand | Script]:
    arguments = command.words[len(name.split()) :]
    inner = _after_options(arguments, WRAPPERS[name])
    options = arguments[: len(arguments) - len(inner)]
    values = dict(pairwise(options)) | dict(each.split("=", 1) for each in options if re.match(r"--.+=", each))
    if name in ("timeout", "flock"):
        inner = _after_options(inner[1:], "")
    elif folder := next(filter(None, map(values.get, FOLDER_OPTIONS.get(name, ()))), None):
        command = replace(command, cwd=Path(os.path.normpath(command.cwd / folder)))
    elif name == "xargs" and inner:
        items = command.stdin.split() if command.stdin else [UNKNOWN_INPUT]
        slot = values.get("-I") or next((option[2:] for option in options if option.startswith("-I")), None)
        inner = [word.replace(slot, item) for item in items[:1] for word in inner] if slot else inner + items
    if inner and " " in inner[0] and name in ("env", "watch", "flock", "npx") and not re.match(r"\w+=|/", inner[0]):
        yield Script(" ".join(inner), command.cwd)
    elif not (name.startswith("python") and "-c" in options):
        yield from unwrap(replace(command, words=inner))


def _shell(command: ShellCommand) -> Iterator[ShellCommand | Script]:
    arguments = command.words[1:]
    flag = next((index for index, word in enumerate(arguments) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)
    rest = _after_options(arguments[flag or 0 :], "-o -eo -euo -O --rcfile")
    if flag is not None and rest:
        # `sh -c SCRIPT NAME ARGS` gives the script ARGS as "$@".
        yield Script(re.sub(r'"?\$[@*]"?', lambda _: " ".join(rest[2:]) or "$@", rest[0]), command.cwd)
    elif rest and "-s" not in arguments:
        yield from unwrap(replace(command, words=rest))
    elif command.stdin:
        yield Script(command.stdin, command.cwd)


def _find_exec(find: ShellCommand) -> Iterator[ShellCommand | Script]:
    for index, word in enumerate(find.words):
        if word in ("-exec", "-execdir", "-ok"):
            inner = list(takewhile(lambda word: word not in (";", "+"), find.words[index + 1 :]))
            for path in found_by(find):
                yield from unwrap(ShellCommand([word.replace(FOUND, path) for word in inner], find.cwd))
