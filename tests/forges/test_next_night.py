"""--tickets with --pr, while people review and merge, and on the nights after."""

import subprocess

from tests.forges.conftest import colleague_pushes, mainly, on, only
from tests.forges.test_items import FIXING, ending, handed_over, pulls  # noqa: F401
from tests.rig import until


def line(backlog, hub, script=""):
    """With no --name."""
    source = "gitea" if "GITEA_TOKEN" in hub.env else "github"
    command, _, _, *options = backlog.command(script, "--pr", "--tickets", f"{source}:agent")
    return command, *options


@mainly("gitea")
def test_the_same_line_works_on_the_days_review_and_redoes_nothing(hub, backlog, pulls):  # noqa: F811
    project, script = backlog.project, 'if role != "worker":\n    answer(verdict="accept", reason="Fine")\n' + FIXING
    for title in ("Reviewed", "Merged"):
        hub.issue(title, "Its text")
    project.perpetuum(*line(backlog, hub, script))
    hub.review(pulls()["T1"].number, "colleague", "Rename it")
    hub.merge(pulls()["T2"].number)
    assert f"/{pulls()['T2'].number} (merged)" in project.perpetuum("pr")

    project.perpetuum(*line(backlog, hub, script), "--judge", "always")

    worker, *judge = project.turns[2:]
    assert "> Its text" in worker["brief"] and "> Rename it" in worker["brief"]
    assert judge and all(turn["role"] == "judge" and "> Rename it" in turn["brief"] for turn in judge)
    assert len(hub.pulls()) == 2 and "- Fix T1" in pulls()["T1"].body and "- `true` passes" in pulls()["T1"].body


@mainly("gitea")
def test_another_loop_leaves_a_ticket_in_review_alone(hub, backlog):
    project = backlog.project
    hub.issue("In review")
    project.perpetuum(*line(backlog, hub))
    (first,) = hub.pulls()
    project.perpetuum("remove", "--name", "tickets-agent")
    later = hub.issue("New")

    for _ in range(2):
        said = project.perpetuum(*line(backlog, hub), exits=5)
        assert f"T1 by pull request #{first.number}" in said
    assert [pull.branch for pull in hub.pulls()] == [first.branch, f"perpetuum/tickets-agent-2.T{later}"]
    assert len(project.turns) == 2


@only("github")
def test_an_item_begins_on_what_colleagues_have_merged(hub, backlog, pulls):  # noqa: F811
    backlog.plan(1)
    newer = colleague_pushes(hub, backlog.project, "main", "newer.txt")
    backlog.run("", "--pr")
    assert on(hub, "rev-parse", f"{pulls()['P1'].branch}^") == newer


@only("github")
def test_an_item_is_not_handed_over_on_a_dependency_that_has_moved(hub, backlog, pulls):  # noqa: F811
    backlog.plan(2, after={2: [1]})
    script = """
    if item == "P2" and first_time("begun"):
        until((outside / "fixed").exists)
    elif item == "P2" and first_time("again"):
        until((outside / "merged").exists)
    """
    with backlog.running(script, "--pr") as runner:
        first = handed_over(backlog, "P1")
        assert until((backlog.outside / "begun").exists, 60)
        colleague_pushes(hub, backlog.project, first.branch, "fix.txt")
        (backlog.outside / "fixed").touch()
        assert until((backlog.outside / "again").exists, 60)
        hub.merge(first.number)
        (backlog.outside / "merged").touch()
        ending(runner)

    _, changed, merged = backlog.briefs("P2")
    assert "P1, which it depends on, has changed" in changed and "P1, which it depends on, was merged" in merged
    assert on(hub, "rev-parse", f"{pulls()['P2'].branch}^") == on(hub, "rev-parse", "main")


@only("github")
def test_a_stacked_pull_request_says_when_it_is_out_of_date_and_blames_no_other(hub, backlog, pulls):  # noqa: F811
    project, script = backlog.project, 'if item == "P2":\n    write("P1.txt", "changed")'
    backlog.plan(2, after={2: [1]})
    backlog.run(script, "--pr")
    parent, child = pulls()["P1"], pulls()["P2"]
    colleague_pushes(hub, project, parent.branch, "fix.txt")
    project.perpetuum("pr")
    assert f"#{parent.number} has changed since" in pulls()["P2"].body

    hub.merge(parent.number)
    project.perpetuum("nudge", "ADD Unrelated")
    backlog.run(script, "--pr")
    assert "P2: It conflicts with main" in project.status["unverified_because"]
    assert not any("conflicts with #" in pull.body for pull in hub.pulls())

    cure = pulls()["P2"].body.partition("type: `")[2].partition("`")[0]
    project.git("clone", "-q", "-b", child.branch, hub.remote_with_password, str(clone := backlog.outside / "clone"))
    subprocess.run(f"{cure} && git push --force", shell=True, cwd=clone, env=project.env, check=True)
    project.perpetuum("pr")
    assert "out of date" not in pulls()["P2"].body


@only("github")
def test_a_fix_that_was_given_up_is_not_listed_and_its_review_is_not_forgotten(hub, backlog, pulls):  # noqa: F811
    backlog.plan(1)
    hub.review(1, "colleague", "Rename it")
    script = """
    if "came back from it" in brief and not (outside / "easier").exists():
        write("half.txt", "")
        report("IN_PROGRESS", "Half a fix")
    """
    backlog.run(script, "--pr", workers=1, exits=5)
    assert "Half a fix" not in pulls()["P1"].body and "a change that has not been made" in pulls()["P1"].body

    (backlog.outside / "easier").touch()
    backlog.run(script, "--pr", workers=1)
    assert "> Rename it" in backlog.briefs("P1")[-1] and "has not been made" not in pulls()["P1"].body
