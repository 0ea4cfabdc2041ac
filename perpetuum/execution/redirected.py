"""Runs a command in a second checkout, so that it sees that one wherever it would have seen the first."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.execution.base import Command, Executor, Finished
from perpetuum.execution.process import environment

_MAPPED = pattern(r"'[\w.]+': '(/[^']+)'")
_PROGRAM = pattern(r"""([^\s"'=;&|()]+)/bin/[\w.-]+""")
SHARED_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
"""Cargo would take what it built from a copy for a build of the original."""


class OwnSourcesExecutor:
    """An editable install names the checkout that it was made in. Python is sent to `root` first."""

    def __init__(self, inner: Executor, others: Sequence[Path], root: Path) -> None:
        self._inner, self._root = inner, root
        self._others = sorted(others, key=lambda other: -len(other.parts))  # One may lie inside another.

    def run(self, command: Command) -> Finished:
        given = [Path(each) for each in environment(command.env).get("PYTHONPATH", "").split(os.pathsep) if each]
        path = [self._own(each) or each for each in given]
        path += filter(None, map(self._own, self._editable_sources(str(command.line))))
        if path == given:
            return self._inner.run(command)
        return self._inner.run(command._replace(env={**command.env, "PYTHONPATH": os.pathsep.join(map(str, path))}))

    def _own(self, path: Path) -> Path | None:
        other = next((each for each in self._others if path.is_relative_to(each)), None)
        own = other and not path.is_relative_to(self._root) and self._root / path.relative_to(other)
        return own if own and own.exists() else None

    def _editable_sources(self, line: str) -> Iterator[Path]:
        inside = (marker.parent for each in (self._root, *self._others) for marker in each.glob("*/pyvenv.cfg"))
        named = (self._root / os.path.expanduser(os.path.expandvars(each)) for each in _PROGRAM.findall(line))  # noqa: PTH111
        on_path = (Path(folder).parent for folder in os.get_exec_path())
        for prefix in dict.fromkeys((*named, *inside, *on_path, Path.home() / ".local")):
            for file in sorted(prefix.glob("lib/python*/site-packages/*")):
                if file.suffix == ".pth":
                    lines = file.read_text(errors="replace").splitlines()
                    yield from (Path(each).resolve() for each in lines if each.startswith("/"))
                elif file.name.startswith("__editable__") and file.suffix == ".py":
                    yield from (
                        Path(each).resolve().parent for each in _MAPPED.findall(file.read_text(errors="replace"))
                    )


class RedirectedExecutor:
    """For a clean copy: not even a whole path in a command or a variable leads back to the original."""

    def __init__(self, inner: Executor, original: Path, copy: Path, others: Sequence[Path] = ()) -> None:
        self._inner, self._copy = OwnSourcesExecutor(inner, (original, *others), copy), copy
        self._names_original = re.compile(re.escape(str(original)) + r"(?![\w.-])")

    def run(self, command: Command) -> Finished:
        env = {name: self._redirect(value) for name, value in environment(command.env).items()}
        env |= {name: str(self._copy / "target") for name in SHARED_BUILD_FOLDERS if name in env}
        env["UV_NO_SYNC"] = "1"  # Or `uv run` would install the copy into the owner's environment.
        line = self._redirect(command.line) if isinstance(command.line, str) else command.line
        return self._inner.run(command._replace(line=line, env={**command.env, **env}))

    def _redirect(self, text: str) -> str:
        return self._names_original.sub(lambda _: str(self._copy), text)
