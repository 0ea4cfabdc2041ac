"""What a small real model has shown: it writes code, and no status block."""

from tests.cli.conftest import perpetuum  # noqa: F401
from tests.rig.project import project  # noqa: F401


def test_the_report_does_not_give_an_attempts_number_as_its_summary(project, perpetuum):  # noqa: F811
    agent = project.agent('write("bad", ""); print("This code should now pass the tests and be ready to commit.")')
    options = ("--check=test ! -e bad", "--judge=never", "--repairs=0", "--max-iterations=1")
    perpetuum("run", "Do it", *agent, *options, exits=3)
    assert "\n- Iteration 1, no summary: " in perpetuum("report")
