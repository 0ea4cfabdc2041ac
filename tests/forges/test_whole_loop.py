"""`perpetuum pr`, and --pr where a loop has one pull request."""

import pytest

from tests.forges.conftest import branches, colleague_pushes, mainly, on, only
from tests.rig.project import MAIN

BRANCH = "perpetuum/night"
WORK = """
write("env.txt", "done")
(outside / "seen.txt").write_text(repr(os.environ))
report("COMPLETE", f"Tell @colleague, fixes #1, see {Path.cwd()}/env.txt")
"""


def run(project, *options, script=WORK, exits=0):
    common = ("--name", "night", "--judge", "never", "--check", "test -f env.txt", *project.agent(script))
    return project.perpetuum("run", "Write the file", *common, *options, exits=exits)


@mainly("github")
def test_a_loop_on_the_owners_branch_gets_a_branch_and_one_draft_however_often_it_is_typed(hub, project):
    published = on(hub, "rev-parse", "main")
    project.commit({"draft.txt": "not pushed yet\n"})
    run(project)
    kept = project.git("rev-parse", "HEAD")
    project.commit({"private.txt": "after the loop\n"})

    first = project.perpetuum("pr")
    (pull,) = hub.pulls()
    hub.edit(pull.number, f"My words.\n\n{pull.body.replace('What was done', 'Outdated')}\n\nMore of mine.")
    second = project.perpetuum("pr")

    assert "also publishes 1 commit of yours" in first
    assert f"handed over: {pull.url}" in first and f"updated: {pull.url}" in second
    assert (pull.branch, pull.base, pull.title, pull.draft) == (BRANCH, "main", "Write the file", True)
    assert (on(hub, "rev-parse", "main"), on(hub, "rev-parse", BRANCH)) == (published, kept)
    assert [each.body for each in hub.pulls()] == [f"My words.\n\n{pull.body}\n\nMore of mine."]
    assert "Tell \\@\u200bcolleague, fixes issue \\#1, see ./env.txt" in pull.body
    assert str(project.root.parent) not in pull.body
    assert pull.url in project.perpetuum("status")


@mainly("gitea")
def test_pr_at_the_start_says_where_pushes_by_itself_and_keeps_the_token_from_agent_hooks_and_records(hub, project):
    project.git("switch", "-qc", "develop")
    project.git("push", "-q", hub.remote_with_password, "develop")
    project.git("config", "credential.helper", "store")
    (hook := project.root / ".git/hooks/pre-push").write_text(f"#!/bin/sh\n(env; cat) > {project.outside}/hook.txt\n")
    hook.chmod(0o755)

    said = run(project, "--pr")

    (pull,) = hub.pulls()
    assert f"pushed to {hub.remote} as {BRANCH}, and opened as a draft pull request into develop" in said
    assert (pull.base, pull.draft) == ("develop", True) and "completed, verified" in pull.body
    assert f"refs/heads/{BRANCH}" in (project.outside / "hook.txt").read_text()
    files = (each for folder in (project.outside, project.root) for each in folder.rglob("*") if each.is_file())
    assert [each for each in files if hub.token.encode() in each.read_bytes()] == []


@mainly("gitea")
def test_someone_elses_commit_is_never_replaced_but_our_own_are_after_a_rebase(hub, project):
    run(project)
    project.perpetuum("pr")
    project.git("commit", "-q", "--amend", "--no-edit", "--date=2020-01-01T00:00")
    project.perpetuum("pr")
    assert on(hub, "rev-parse", BRANCH) == project.git("rev-parse", "HEAD")

    theirs = colleague_pushes(hub, project, BRANCH, "theirs.txt")
    assert "updated" in project.perpetuum("pr")
    project.git("commit", "-q", "--amend", "--no-edit", "--date=2021-01-01T00:00")
    assert "Nothing was pushed" in project.perpetuum("pr", exits=2)
    assert on(hub, "rev-parse", BRANCH) == theirs

    hub.close(hub.pulls()[0].number)
    assert "left alone" in project.perpetuum("pr", exits=2)
    assert len(hub.pulls()) == 1


@mainly("gitea")
def test_pr_is_refused_at_the_start_without_a_token_a_push_right_a_free_name_or_a_remote(hub, project):
    (variable,) = hub.readers_env
    project.env[variable] = ""
    assert f"Set {variable}" in run(project, "--pr", exits=2)
    project.env |= hub.readers_env
    assert "may not push" in run(project, "--pr", exits=2)
    project.env |= hub.env
    project.git("push", "-q", hub.remote_with_password, f"main:refs/heads/{BRANCH}.P1")
    assert "another --name" in run(project, "--pr", exits=2)
    project.git("remote", "remove", "origin")
    assert "git remote add origin" in run(project, "--pr", exits=2)
    assert project.turns == [] and project.git("branch", "--list", "perpetuum/*") == ""


@only("github")
def test_an_agent_can_neither_call_pr_nor_turn_the_push_elsewhere(hub, project):
    project.git("init", "-q", "--bare", str(elsewhere := project.outside / "owner/shop.git"))
    script = f"""
import subprocess
main = {str(MAIN)!r}
(outside / "said.txt").write_bytes(subprocess.run([sys.executable, "-I", main, "pr"], capture_output=True).stderr)
subprocess.run(["git", "config", "remote.origin.pushurl", {str(elsewhere)!r}])
{WORK}"""

    said = run(project, "--pr", script=script, exits=1)

    assert "Only the owner" in (project.outside / "said.txt").read_text()
    assert "Nothing was pushed" in said and "perpetuum pr" in project.perpetuum("status")
    assert (branches(hub), project.git("-C", str(elsewhere), "branch")) == (["main"], "")


@only("github")
def test_a_lost_answer_to_opening_leads_to_no_second_pull_request(hub, project):
    serve = hub.serve
    hub.serve = lambda method, *rest: (serve(method, *rest), (502, {}, None))[method == "POST"]

    assert "waits to open the pull request" in run(project, "--pr")
    assert len(hub.pulls()) == 1 and [method for method, *_ in hub.requests].count("POST") == 1


@only("github")
def test_each_cycle_updates_the_one_pull_request_and_a_cancel_pushes_nothing(hub, project):
    script = """
write("env.txt", found(r"iteration (\\d+)"))
report("COMPLETE", "Cycle " + found(r"iteration (\\d+)"))
"""
    tick = ("tick", "Tidy", "--name", "night", "--judge", "never", "--pr", *project.agent(script))
    project.perpetuum(*tick)
    project.perpetuum(*tick)
    project.perpetuum("cancel")

    (pull,) = hub.pulls()
    assert "Cycle 2" in pull.body and on(hub, "show", f"{BRANCH}:env.txt") == "2"
    assert "handed over yet" not in project.perpetuum("status")


@pytest.mark.long
@only("github")
def test_a_cancelled_loop_is_not_pushed(hub, project):
    script = 'write("env.txt", str(os.getpid()))\nreport("CONTINUE", "More")'
    with project.running("run", "Go on", "--judge", "never", "--pr", *project.agent(script)) as runner:
        next(line for line in runner.stdout if "kept " in line and "perpetuum" in line and "pushed" not in line)
        project.perpetuum("cancel")
        assert runner.wait(60) == 130
    assert branches(hub) == ["main"]
