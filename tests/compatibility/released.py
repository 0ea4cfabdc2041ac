"""The released perpetuum, installed from its commit."""

import os
import subprocess
import sys

import pytest

from tests.rig import REPOSITORY

COMMIT = "574475f"


@pytest.fixture(scope="session")
def released_main(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", COMMIT], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This copy lacks {COMMIT}: git fetch --unshallow")
    (source := folder / "source").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", folder, source], check=True)
    return folder / "perpetuum/__main__.py"


@pytest.fixture
def released(released_main, project):
    """Like `project.perpetuum`. `exits=None` takes any status."""

    def run(*arguments, exits=0):
        command = [sys.executable, "-I", released_main, *arguments]
        done = subprocess.run(command, cwd=project.root, env=project.env, text=True, capture_output=True, timeout=120)
        assert exits in (None, done.returncode), done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
