"""Which of the owner's ignored files a worktree lacks, and the options that would bring them."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple, Self

from perpetuum.core.contract import Settings
from perpetuum.system.files import readable
from perpetuum.workspace.surroundings import Surroundings

FILES_NAMED = 5


class Lacking(NamedTuple):
    paths: list[str]
    cure: str

    @classmethod
    def of(cls, owners: Surroundings, worktree: Path, settings: Settings, output: str, install: str) -> Self:
        """`output` is of the command that failed there. `install` is the likeliest --setup, if one is known."""
        folders, files = (
            [path for path in paths if not os.path.lexists(worktree / path.rstrip("/"))]
            for paths in (owners.dependency_folders, owners.other_paths)
        )
        named = [path for path in files if Path(path).name in output]
        of_settings = [path for path in files if ".env" in Path(path).name]
        files = (named or of_settings or ([] if folders else files))[:FILES_NAMED]
        options = [f"--copy {shlex.quote('/' + readable(path))}" for path in files]
        if not settings.setup and (folders or not files):
            options.append(f"--setup {shlex.quote(install or 'THE COMMAND THAT INSTALLS THE DEPENDENCIES')}")
        cures = [f"Add: {' '.join(options)}"] if options else []
        if settings.setup and (folders or not files):
            cures.insert(0, "Have --setup install all that the checks need.")
        return cls([*folders, *files], " ".join(cures))
