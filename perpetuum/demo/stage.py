"""Sets the demo's project up, and runs the real command line in it."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from perpetuum.core.errors import Refused
from perpetuum.hosts.watchdog import PARENT_SESSION
from perpetuum.ratchet.repository import commit_all, init_repository
from perpetuum.system.installation import own_command, templates_dir

TASK = "Finish the CSV reader: make every test pass, and show an example in the README."
PYTHON = shlex.quote(Path(sys.executable).name)
ARGUMENTS = (
    *("run", TASK, "--name", "demo"),
    *("--check", f"{PYTHON} -m pytest -q"),
    *("--agent-command", f"{PYTHON} scripted_agent.py"),
    *("--max-iterations", "10", "--repairs", "1"),
)


def set_up(project: Path) -> None:
    if project.exists() and (not project.is_dir() or any(project.iterdir())):
        raise Refused(f"{project} exists and is not an empty folder. Give --keep a new one.")
    init_repository(project)
    for file in filter(Path.is_file, (templates_dir() / "demo").iterdir()):
        shutil.copyfile(file, project / file.name)
    commit_all(project, "Start a CSV reader")


def play(project: Path, capture: bool) -> tuple[int, str]:
    """The runner's exit status and, if captured, what it printed."""
    with TemporaryDirectory(prefix="perpetuum-demo-") as state:
        runner = subprocess.Popen(
            [*own_command(), *ARGUMENTS],
            cwd=project,
            env=_environment(state),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if capture else None,
            stderr=subprocess.STDOUT if capture else None,
            errors="replace",
        )
        try:
            output = runner.communicate()[0]
        except KeyboardInterrupt:
            runner.terminate()
            runner.communicate()  # It is still writing in the project, which is about to be removed.
            raise
    return runner.returncode, output or ""


def _environment(state: str) -> dict[str, str]:
    """None of the owner's settings for git, pytest or us, and a state folder that the board does not know."""
    # As part of a session, the runner would give its judge that session's variables in place of these.
    left_out = ("GIT_", "PYTEST_", "PYTHON", *PARENT_SESSION)
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(left_out)}
    return inherited | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "XDG_STATE_HOME": state,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
