import json

from tests.compatibility.sample import SAMPLES, rebuild


def test_a_loop_of_the_first_release_can_be_dropped_from_and_removed(project, perpetuum):
    rebuild(SAMPLES[0], project)
    name, contract = ("--name", "parser"), project.root / ".git/perpetuum/parser/contract.json"
    last = [row for row in json.loads(perpetuum("log", "--json", *name)) if row["on_branch"]][-1]["iteration"]
    assert "nothing to merge" in perpetuum("merge", *name)
    assert json.loads(contract.read_text())["format"] == 1

    assert f"Reverted iteration {last}" in perpetuum("drop", str(last), *name)
    assert json.loads(perpetuum("status", "--json", *name))["gone"] == [last]
    perpetuum("cancel", "--all")
    perpetuum("remove", "--force", *name)
    assert not contract.parent.exists() and (project.root / "notes.txt").exists()
