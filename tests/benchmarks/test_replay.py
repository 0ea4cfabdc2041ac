import subprocess
import sys

from tests.rig import REPOSITORY
from tests.rig.project import Project
from tests.verified.projects import PYTHON


def test_each_commit_gets_its_row(tmp_path):
    project = Project(tmp_path)
    project.commit(PYTHON.files)
    project.commit(PYTHON.edited(PYTHON.fix))
    project.commit(PYTHON.edited(PYTHON.fix, ("calc.py", "n * 2", "n * 3"), ("tests/test_calc.py", "== 4", "== 6")))
    check = f"{sys.executable} -m pytest -q"
    replay = [
        sys.executable,
        REPOSITORY / "benchmarks/replay.py",
        ".",
        "HEAD~2..HEAD",
        tmp_path / "run",
        "--check",
        check,
    ]
    first, second, *_ = subprocess.check_output(replay, cwd=project.root, env=project.env, text=True).splitlines()
    assert "kept at once" in first and "kept with a question" in second
