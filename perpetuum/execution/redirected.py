"""Runs a command in a second checkout, so that it sees that one wherever it would have seen the first."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from perpetuum.core.patterns import pattern
from perpetuum.execution import poetry, without_original
from perpetuum.execution.base import Command, Executor, Finished
from perpetuum.execution.process import environment

_MAPPED = pattern(r"'[\w.]+': '(/[^']+)'")
_PROGRAM = pattern(r"""([^\s"'=;&|()]+)/bin/[\w.-]+""")
SHARED_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
"""Cargo would take what it built from a copy for a build of the original."""


def repointed(content: bytes, moved: Mapping[Path, Path]) -> bytes:
    """With each of these paths replaced. The first that fits counts."""
    targets = {os.fsencode(old): os.fsencode(new) for old, new in moved.items()}
    return re.sub(b"(%b)(?![\\w.-])" % b"|".join(map(re.escape, targets)), lambda found: targets[found[1]], content)


class OwnSourcesExecutor:
    """An editable install names the checkout that it was made in. Python is sent to `root` first."""

    def __init__(self, inner: Executor, others: Sequence[Path], root: Path) -> None:
        self._inner, self._root = inner, root
        self._others = sorted(others, key=lambda other: -len(other.parts))  # One may lie inside another.

    def run(self, command: Command) -> Finished:
        given = [Path(each) for each in environment(command.env).get("PYTHONPATH", "").split(os.pathsep) if each]
        path = [self._own(each) or each for each in given]
        path += filter(None, map(self._own, self._editable_sources(command)))
        if path == given:
            return self._inner.run(command)
        return self._inner.run(command._replace(env={**command.env, "PYTHONPATH": os.pathsep.join(map(str, path))}))

    def sources_elsewhere(self, command: Command) -> list[Path]:
        return [source for source in self._editable_sources(command) if self._own(source)]

    def _own(self, path: Path) -> Path | None:
        other = next((each for each in self._others if path.is_relative_to(each)), None)
        own = other and not path.is_relative_to(self._root) and self._root / path.relative_to(other)
        return own if own and own.exists() else None

    def _editable_sources(self, command: Command) -> Iterator[Path]:
        for file in self.editable_pointers(command):
            text = file.read_text(errors="replace")
            if file.suffix == ".py":
                yield from (Path(each).resolve().parent for each in _MAPPED.findall(text))
            else:
                yield from (Path(each).resolve() for each in text.splitlines() if each.startswith("/"))

    def editable_pointers(self, command: Command) -> Iterator[Path]:
        """The files by which an editable install names its source, in each environment that `command` may use."""
        package = command.cwd.relative_to(self._root) if command.cwd.is_relative_to(self._root) else Path()
        folders = (root / each for root in (self._root, *self._others) for each in (package, *package.parents))
        inside = (marker.parent for folder in folders for marker in folder.glob("*/pyvenv.cfg"))
        programs = _PROGRAM.findall(str(command.line))
        named = (command.cwd / os.path.expanduser(os.path.expandvars(each)) for each in programs)  # noqa: PTH111
        on_path = [Path(folder).parent for folder in os.get_exec_path()]
        on_path += [Path(active)] if (active := command.env.get("VIRTUAL_ENV")) else []
        for prefix in dict.fromkeys((*named, *inside, *on_path, Path.home() / ".local")):
            for packages in prefix.glob("lib/python*/site-packages"):
                files = (*packages.glob("*.pth"), *packages.glob("__editable__*.py"))
                yield from sorted(file for file in files if os.access(file, os.R_OK))


class RedirectedExecutor:
    """For a clean copy: not even a whole path in a command or a variable leads back to the original."""

    def __init__(self, inner: Executor, original: Path, copy: Path, others: Sequence[Path] = ()) -> None:
        self._inner, self._copy = OwnSourcesExecutor(inner, (original, *others), copy), copy
        self._original, self._plain = original, inner
        self._poetry: dict[Path, dict[str, str]] = {}
        self._names_original = re.compile(re.escape(str(original)) + r"(?![\w.-])")

    def run(self, command: Command) -> Finished:
        env = {name: self._redirect(value) for name, value in environment(command.env).items()}
        env |= {name: str(self._copy / "target") for name in SHARED_BUILD_FOLDERS if name in env}
        env["UV_NO_SYNC"] = "1"  # Or `uv run` would install the copy into the owner's environment.
        line = self._redirect(command.line) if isinstance(command.line, str) else command.line
        command = command._replace(line=line, env={**command.env, **self._poetrys_environment(command.cwd)})
        if sources := self._inner.sources_elsewhere(command):
            (folder := self._copy.with_name(f"{self._copy.name}-python")).mkdir(exist_ok=True)
            shutil.copyfile(without_original.__file__, folder / "sitecustomize.py")
            env["PYTHONPATH"] = os.pathsep.join(filter(None, (str(folder), env.get("PYTHONPATH"))))
            env[without_original.LEFT_OUT] = os.pathsep.join(map(str, sources))
        try:
            return self._inner.run(command._replace(env={**command.env, **env}, copy=self._copy))
        finally:
            self._point_back(command)

    def _poetrys_environment(self, cwd: Path) -> dict[str, str]:
        if cwd not in self._poetry:
            folder = self._original / os.path.relpath(cwd, self._copy)
            output = self._copy.with_name(f"{self._copy.name}-poetry")
            self._poetry[cwd] = poetry.environment_of(folder, self._original, self._plain, output)
        return self._poetry[cwd]

    def _point_back(self, command: Command) -> None:
        """After `pip install -e .` in the copy, an environment from elsewhere would lead to a folder that is gone."""
        for file in self._inner.editable_pointers(command):
            if not file.is_relative_to(self._copy) and os.fsencode(self._copy) in (content := file.read_bytes()):
                file.write_bytes(repointed(content, {self._copy: self._original}))

    def _redirect(self, text: str) -> str:
        return self._names_original.sub(lambda _: str(self._copy), text)
