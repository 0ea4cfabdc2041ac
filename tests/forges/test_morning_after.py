"""`merge`, `drop` and `remove` on a loop whose items went out as pull requests."""

import json

import pytest

from tests.forges.conftest import branches, only


@pytest.mark.long
@only("github")
def test_items_that_went_out_are_left_to_the_forge_and_count_as_safe(hub, backlog):
    perpetuum = backlog.project.perpetuum
    backlog.plan(2)
    backlog.run("", "--pr")
    pushed = branches(hub)

    assert [row["on_branch"] for row in json.loads(perpetuum("log", "--json"))] == [False, False]
    assert "Merge them there" in perpetuum("merge")
    assert "went out as a pull request" in perpetuum("drop", "1", exits=1)
    assert "Deleted the records" in perpetuum("remove")
    assert (backlog.branches, backlog.worktrees, branches(hub)) == ([], 1, pushed) and len(pushed) == 3
