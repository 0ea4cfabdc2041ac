import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from tests.rig import REPOSITORY
from tests.rig.fixtures import *  # noqa: F403


@pytest.fixture(scope="session")
def python_of():
    """`python_of("3.13")` is that interpreter, from PATH or pyenv. Without it the test skips."""
    pyenv = Path.home() / ".pyenv"  # Before the test's own home replaces it.

    def find(version):
        candidates = [f"python{version}", *pyenv.glob(f"versions/{version}.*/bin/python")]
        for candidate in filter(shutil.which, candidates):
            probe = "import ensurepip, sys; print(sys._base_executable)"
            if (found := subprocess.run([candidate, "-c", probe], capture_output=True, text=True)).returncode == 0:
                return Path(found.stdout.strip()).resolve()
        pytest.skip(f"Python {version} with the venv module is neither on PATH nor in pyenv")

    return find


@pytest.fixture(scope="session")
def wheels():
    """A folder with every wheel that an install needs, downloaded before a test loses the network."""
    pins = REPOSITORY / "requirements/notify.txt"
    folder = Path(tempfile.gettempdir(), f"perpetuum-wheels-{hashlib.sha256(pins.read_bytes()).hexdigest()[:12]}")
    with FileLock(f"{folder}.lock"):
        if not (folder / "complete").exists():
            download = [sys.executable, "-m", "pip", "download", "-q", "--only-binary=:all:", "-d", folder]
            subprocess.run([*download, "hatchling"], check=True)
            for version in ("3.11", "3.13"):
                subprocess.run([*download, "--no-deps", "--python-version", version, "-r", pins], check=True)
            (folder / "complete").touch()
    return folder


@pytest.fixture
def newcomer(wheels, python_of, make_desk):
    """A desk with a bare Python and no perpetuum, whose package index is the folder of wheels."""

    def make(version="3.11", uv=True, **options):
        index = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "UV_OFFLINE": "1", "UV_FIND_LINKS": str(wheels)}
        desk = make_desk(PERPETUUM_PYTHON=None, **index, **options)
        (desk.bin / "perpetuum").unlink()
        (desk.bin / "python3").symlink_to(python_of(version))
        if uv:
            (desk.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
        elif shutil.which("uv", path=desk.env["PATH"]):
            pytest.skip("uv is in a system folder, so the launcher cannot be tried without it")
        return desk

    return make
