"""Poetry names an environment after the project's path, so in a copy it would make a new, empty one."""

import os
import shutil
from pathlib import Path

from perpetuum.execution.base import Command, Executor

ASKING_SECONDS = 60


def environment_of(folder: Path, root: Path, executor: Executor, output: Path) -> dict[str, str]:
    """The variables that lead `poetry run`, from anywhere, to the environment of this folder of a checkout."""
    folders = [each for each in (folder, *folder.parents) if each.is_relative_to(root)]
    project = next((each for each in folders if (each / "poetry.lock").is_file()), None)
    if not project or (project / ".venv").exists() or "VIRTUAL_ENV" in os.environ or not shutil.which("poetry"):
        return {}
    if not executor.run(Command("poetry env info --path 2>/dev/null", project, output, ASKING_SECONDS)).ok:
        return {}
    return {"VIRTUAL_ENV": os.fsdecode(output.read_bytes()).strip()}
