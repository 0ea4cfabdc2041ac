"""The environments that Python's installers make are there in a clean copy too."""

import subprocess
import sys

import pytest

from tests.rig.toolchains import toolchain_env

FILES = {"src/sums.py": "TOTAL = 1\n", "check.py": "import sums\nassert sums.TOTAL == 2\n"}
FIX = 'write("src/sums.py", "TOTAL = 1 + 1\\n"); report("COMPLETE", "Add up")'


def install_editable(project, environment):
    next(environment.glob("lib/*/site-packages")).joinpath("sums.pth").write_text(f"{project.root}/src\n")


def verifies(project, check):
    output = project.perpetuum("run", "Add", "--check", check, "--judge", "never", *project.agent(FIX))
    assert project.status["verified"], output
    assert "note:" not in output


def test_an_environment_that_ignores_itself(project):
    project.commit(FILES | {".gitignore": "__pycache__/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", str(project.root / ".venv")], check=True)
    (project.root / ".venv/.gitignore").write_text("*\n")
    install_editable(project, project.root / ".venv")
    verifies(project, ".venv/bin/python check.py")


@pytest.mark.long
def test_the_environment_that_poetry_keeps_elsewhere(project):
    project.env |= toolchain_env("poetry")
    manifest = "[tool.poetry]\npackage-mode = false\n"
    project.commit(FILES | {".gitignore": "__pycache__/\n", "pyproject.toml": manifest, "poetry.lock": ""})
    subprocess.run(["poetry", "run", "true"], cwd=project.root, env=project.env, check=True)
    (made,) = project.outside.glob("**/virtualenvs/*/pyvenv.cfg")
    install_editable(project, made.parent)
    verifies(project, "poetry run python check.py")
    assert list(project.outside.glob("**/virtualenvs/*/pyvenv.cfg")) == [made]
