"""Runs a command in a copy of a checkout, so that it sees the copy wherever it would have seen the original."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.execution.base import Command, Executor, Finished
from perpetuum.execution.process import environment

_MAPPED = pattern(r"'[\w.]+': '(/[^']+)'")


class RedirectedExecutor:
    def __init__(self, inner: Executor, original: Path, copy: Path) -> None:
        self._inner, self._original, self._copy = inner, original, copy
        self._names_original = re.compile(re.escape(str(original)) + r"(?![\w.-])")

    def run(self, command: Command) -> Finished:
        env = {name: self._redirect(value) for name, value in environment(command.env).items()}
        sources = [self._redirect(str(path)) for path in self._editable_sources()]
        if sources:  # An editable install names the original, and comes after these.
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), *sources]))
        env["UV_NO_SYNC"] = "1"  # Or `uv run` would install the copy into the owner's environment.
        line = self._redirect(command.line) if isinstance(command.line, str) else command.line
        return self._inner.run(command._replace(line=line, env={**command.env, **env}))

    def _redirect(self, text: str) -> str:
        return self._names_original.sub(lambda _: str(self._copy), text)

    def _editable_sources(self) -> Iterator[Path]:
        inside = (marker.parent for marker in self._original.glob("*/pyvenv.cfg"))
        for prefix in {*inside, *(Path(folder).parent for folder in os.get_exec_path())}:
            for file in prefix.glob("lib/python*/site-packages/*"):
                paths = []
                if file.suffix == ".pth":
                    paths = [Path(line) for line in file.read_text(errors="replace").splitlines()]
                elif file.name.startswith("__editable__") and file.suffix == ".py":
                    paths = [Path(path).parent for path in _MAPPED.findall(file.read_text(errors="replace"))]
                yield from (path for path in paths if path.is_relative_to(self._original))
