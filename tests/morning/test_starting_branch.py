import pytest

from perpetuum.store.catalog import find_loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from perpetuum.workspace.starting_branch import starting_branch


@pytest.mark.parametrize(
    ("options", "stored", "guessed"),
    [(["--worktree"], "develop", "develop"), (["--branch", "night"], "develop", "develop"), ([], "", None)],
)
def test_a_loop_knows_the_branch_that_it_started_from(project, options, stored, guessed):
    project.git("switch", "-qc", "develop")
    project.commit({"ahead.txt": "of main\n"})
    agent = project.agent("Path('a.txt').write_text('a')")
    project.perpetuum("run", "Work", "--max-iterations", "1", "--judge", "never", *options, *agent, exits=3)
    project.git("switch", "-q", "main")

    contract = find_loop(Place.around(project.root), SystemClock()).contract

    assert contract.started_from == stored
    assert starting_branch(project.root, contract) == guessed
    assert starting_branch(project.root, contract.model_copy(update={"started_from": ""})) == guessed
