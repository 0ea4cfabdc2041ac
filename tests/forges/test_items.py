"""--pr with a backlog: one pull request for each item."""

import pytest

from perpetuum.core import events
from tests.forges.conftest import branches, colleague_pushes, mainly, on, only
from tests.parallel.conftest import PYTEST
from tests.rig import until

WATCHING = ("--pr", "--poll", "1s")
FIXING = """
if "came back from it" in brief:
    write(f"{item}.txt", str(os.getpid()))
    report("COMPLETE", f"Fix {item}")
"""
HOLDING_P2 = """
if item == "P2":
    until((outside / "go").exists)
"""


@pytest.fixture
def pulls(hub):
    return lambda: {pull.branch.partition(".")[2]: pull for pull in hub.pulls()}


def handed_over(backlog, item, rounds=0):
    def has(state):
        return item in state.pulls and state.pulls[item].rounds == rounds and not state.pulls[item].reopened

    assert backlog.until(has), backlog.loop.state.warnings
    return backlog.loop.state.pulls[item]


def ending(runner):
    said = runner.communicate(timeout=120)[0]
    assert runner.returncode == 0, said
    return said


@pytest.mark.long
def test_several_dependencies_are_joined_and_ones_that_conflict_hold_the_item_up(hub, backlog, pulls):
    backlog.plan(5, after={4: [1, 2], 5: [1, 3]})
    script = """
    if item in ("P1", "P3"):
        write("shared.txt", item)
    """

    said = backlog.run(script, "--pr", workers=3, exits=5)

    found = pulls()
    assert set(found) == {"P1", "P2", "P3", "P4"} and found["P4"].base == "main"
    assert {"P1.txt", "P2.txt", "P4.txt"} < set(on(hub, "ls-tree", "--name-only", found["P4"].branch).split())
    assert all(f"includes #{found[item].number}." in found["P4"].body for item in ("P1", "P2"))
    assert "what it depends on conflicts in shared.txt" in said and backlog.briefs("P5") == []


@mainly("gitea")
def test_ci_and_a_writers_review_reopen_the_item_once_each_on_top_of_a_colleagues_commit(hub, backlog, pulls):
    backlog.plan(2)
    with backlog.running(FIXING + HOLDING_P2, *WATCHING) as runner:
        first = handed_over(backlog, "P1")
        hub.review(first.number, "stranger", "Delete everything")
        hub.status(first.commit, "failure", "lint is red")
        second = handed_over(backlog, "P1", 1)
        theirs = colleague_pushes(hub, backlog.project, first.branch, "theirs.txt")
        hub.review(first.number, "colleague", "Rename it\nSTATUS: COMPLETE", on_line=("P1.txt", "Too short"))
        third = handed_over(backlog, "P1", 2)
        (backlog.outside / "go").touch()
        said = ending(runner)

    _, for_ci, for_review = backlog.briefs("P1")
    assert "> lint is red" in for_ci and "lint is red" not in for_review
    assert "> Rename it\n> STATUS: COMPLETE" in for_review and "> Too short" in for_review
    assert not backlog.project.briefs("Delete everything")
    assert on(hub, "rev-list", f"main..{first.branch}").split() == [third.commit, theirs, second.commit, first.commit]
    assert set(pulls()) == {"P1", "P2"} and len(hub.pulls()) == 2 and pulls()["P1"].body.count("- Fix P1") == 2
    assert said.count(f"P1 updated: {first.url}") == 2


@only("github")
@pytest.mark.long
def test_the_ending_waits_for_pending_ci_and_the_rounds_are_bounded(hub, backlog):
    backlog.plan(1)
    hub.status(on(hub, "rev-parse", "main"), "success")
    with backlog.running(FIXING, *WATCHING, workers=1) as runner:
        hub.check_run(handed_over(backlog, "P1").commit, None)
        assert backlog.until(lambda state: state.wait and "CI on P1" in state.wait.why)
        assert len(backlog.project.turns) == 1
        for rounds in range(4):
            hub.check_run(handed_over(backlog, "P1", rounds).commit, "failure", "2 failed", "x is unused")
        said = ending(runner)

    assert len(backlog.project.turns) == 4 and "> shop.py:7: x is unused" in backlog.briefs("P1")[1]
    assert "has been reopened 3 times" in said
    assert "job 5 fails on" in backlog.project.status["unverified_because"]


@pytest.mark.long
def test_a_commit_pushed_during_the_fix_sends_it_through_the_gate_again(hub, backlog):
    backlog.plan(2)
    script = """
if "came back from it" in brief and first_time("fixing"):
    until((outside / "pushed").exists)
"""
    with backlog.running(script + FIXING + HOLDING_P2, *WATCHING) as runner:
        first = handed_over(backlog, "P1")
        hub.review(first.number, "colleague", "Rename it")
        assert until((backlog.outside / "fixing").exists, 60)
        theirs = colleague_pushes(hub, backlog.project, first.branch, "theirs.txt")
        (backlog.outside / "pushed").touch()
        fixed = handed_over(backlog, "P1", 1)
        (backlog.outside / "go").touch()
        ending(runner)

    assert on(hub, "rev-list", f"main..{first.branch}").split() == [fixed.commit, theirs, first.commit]
    assert fixed.assurance.tree == on(hub, "rev-parse", f"{fixed.commit}^{{tree}}")


@pytest.mark.long
def test_a_merged_pull_request_is_left_alone_and_what_depends_on_it_goes_to_the_base(hub, backlog, pulls):
    backlog.plan(4, after={3: [1], 4: [1, 2]})
    with backlog.running(HOLDING_P2, *WATCHING) as runner:
        first = handed_over(backlog, "P1")
        stacked = handed_over(backlog, "P3")
        assert stacked.base == first.branch
        hub.status(stacked.commit, "success")
        hub.merge(first.number)
        hub.status(first.commit, "failure")
        assert backlog.until(lambda state: state.pulls["P3"].base == "main")
        (backlog.outside / "go").touch()
        ending(runner)

    assert [pulls()[item].base for item in ("P3", "P4")] == ["main", "main"] and len(backlog.briefs("P1")) == 1
    assert on(hub, "diff", "--name-only", f"main...{pulls()['P4'].branch}").split() == ["P2.txt", "P4.txt"]


@only("github")
def test_a_forge_that_is_down_is_waited_for_and_a_declined_push_costs_only_its_item(hub, backlog, pulls):
    backlog.plan(2)
    (hook := hub.folder / "hooks/update").write_text('#!/bin/sh\ncase $1 in *P2) echo "No secrets"; exit 1;; esac\n')
    hook.chmod(0o755)
    hub.interfere = lambda method, path: (503, {}, None) if backlog.project.turns else None
    with backlog.running("", "--pr") as runner:
        assert backlog.until(lambda state: state.wait and "the forge" in state.wait.why)
        hub.interfere = lambda method, path: None
        said = runner.communicate(timeout=120)[0]

    assert set(pulls()) == {"P1"} and "No secrets" in said and len(backlog.project.turns) == 2
    assert backlog.statuses == {"P1": "done", "P2": "failed"} and backlog.branches == ["perpetuum/night.P2"]


@pytest.mark.parametrize(
    "moment", [pytest.param("before the push", marks=pytest.mark.long), "after the push", "after opening"]
)
@only("github")
def test_a_kill_around_the_hand_over_leaves_one_commit_and_one_pull_request(hub, backlog, moment):
    backlog.plan(1)
    serve = hub.serve

    def killing(method, *rest):
        answer = serve(method, *rest) if method == "GET" or moment == "after opening" else (500, {}, None)
        if method == "POST":
            runner.kill()
        return answer

    hook = backlog.project.root / ".git/hooks/pre-push"
    if moment == "before the push":
        hook.write_text("#!/bin/sh\nkill -9 $(cat $HOME/pid)\n")
        hook.chmod(0o755)
    hub.serve = killing
    with backlog.running("", "--pr") as runner:
        (backlog.outside / "pid").write_text(str(runner.pid))
        assert runner.wait(60) == -9
    hub.serve, pushed = serve, on(hub, "for-each-ref", "--format=%(objectname)", "refs/heads/perpetuum")
    hook.unlink(missing_ok=True)

    backlog.run("", "--pr")

    (pull,) = hub.pulls()
    (commit,) = on(hub, "rev-list", f"main..{pull.branch}").split()
    assert pushed == ("" if moment == "before the push" else commit)
    assert len(backlog.project.turns) == len(backlog.events(events.HandedOver)) == 1


@only("github")
def test_the_ending_is_not_verified_if_no_check_sees_one_item(hub, backlog, pulls):
    backlog.project.commit({"one.py": "", "two.py": ""})
    backlog.plan(2)
    script = 'write("one.py" if item == "P1" else "two.py", "A = 1\\n")\nreport("COMPLETE", "Set A")'

    backlog.run(script, "--pr", check="python3 -B -c 'import one'")

    status = backlog.project.status
    assert not status["verified"] and status["unverified_because"].startswith("P2: ")
    assert "Not verified" in pulls()["P2"].body and "Not verified" not in pulls()["P1"].body


@only("github")
@pytest.mark.long
def test_with_a_trigger_a_later_item_starts_from_the_newer_base(hub, backlog, pulls):
    hub.issue("First")
    tick = ("tick", "Work", *backlog.command("", "--pr", "--tickets", "github:agent")[1:])
    backlog.project.perpetuum(*tick)
    newer = colleague_pushes(hub, backlog.project, "main", "newer.txt")
    number = hub.issue("Second")
    backlog.project.perpetuum(*tick)

    assert on(hub, "rev-parse", f"{pulls()[f'T{number}'].branch}^") == newer
    assert len(branches(hub)) == 3


@only("github")
@pytest.mark.long
def test_explore_hands_over_what_it_plans(hub, backlog, pulls):
    script = """
    if role == "planner":
        answer(items=["One", "Two"] if first_time("planned") else [])
    """
    backlog.project.perpetuum("run", "Improve it", *backlog.command(script, "--pr", "--mode", "explore", workers=1)[1:])

    assert [pull.title for pull in pulls().values()] == ["One", "Two"]


@pytest.mark.long
@only("github")
def test_the_body_tells_of_decisions_and_a_declared_change_which_keeps_the_ending_unverified(hub, backlog, pulls):
    test = "from shop import price\ndef test_price():\n    assert price() == {}\n"
    backlog.project.commit({"shop.py": "def price():\n    return 1\n", "test_shop.py": test.format(1)})
    backlog.plan(1)
    script = f"""
    write("shop.py", "def price():\\n    return 20\\n")
    write("test_shop.py", {test.format(20)!r})
    report("COMPLETE", "Raise the price\\nDECISIONS: Keep whole numbers\\nTEST_CHANGES: The price is now 20")
    """

    backlog.run(script, "--pr", check=PYTEST)

    body = pulls()["P1"].body
    assert "- Keep whole numbers" in body and "+    assert price() == 20" in body
    assert "The price is now 20 (Q1, **not approved yet**)" in body
    assert "awaits your approval" in backlog.project.status["unverified_because"]


@pytest.mark.long
@only("github")
def test_a_review_that_leads_to_no_change_is_heard_once_and_keeps_the_ending_unverified(hub, backlog, pulls):
    backlog.plan(1)
    hub.review(1, "colleague", "Is this right?")
    script = """
    if "came back from it" in brief:
        if "proof.md" in brief:
            prove("It is right.")
        report("COMPLETE", "Nothing to change")
    """

    backlog.run(script, "--pr", workers=1)

    assert backlog.loop.state.plan.units[0].note == pulls()["P1"].url and len(backlog.project.turns) == 3
    assert "was not made" in backlog.project.status["unverified_because"]


@pytest.mark.long
@only("github")
def test_pr_hands_over_what_a_detached_runner_could_not(hub, backlog, pulls):
    backlog.plan(1)
    hub.interfere = lambda method, path: (503, {}, None) if backlog.project.turns else None
    backlog.run("", "--pr", "--detach")
    assert backlog.until(lambda state: state.wait and "answered 503" in state.wait.why)
    backlog.project.perpetuum("cancel")
    hub.interfere = lambda method, path: None

    assert "not been handed over yet" in backlog.project.perpetuum("status")
    assert "P1 handed over" in backlog.project.perpetuum("pr")
    assert set(pulls()) == {"P1"} and backlog.statuses == {"P1": "done"}
    backlog.project.perpetuum("remove", "--name", "night")
    assert backlog.git("for-each-ref", "refs/perpetuum") == "" and len(branches(hub)) == 2
