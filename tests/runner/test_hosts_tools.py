"""The tools that the real hosts give a model, and what a loop makes of each."""

import json
import re

import pytest

from tests.rig import Say, Script, Shell, Tool, in_order
from tests.rig.worker import block, is_judge, verdict

TYPES = """
const shell = await tools.exec_command({cmd: "sh -s", tty: true, login: false, yield_time_ms: 300});
text(await tools.write_stdin({session_id: shell.session_id, chars: "touch typed\\n", yield_time_ms: 1000}));
"""
DONE = Say(block("COMPLETE", "Work"))


@pytest.fixture(params=["runner", "session"])
def loop(request, desk):
    def go(host, *replies):
        desk.model.policy = in_order(*replies, DONE)
        if request.param == "session":
            desk.install(host)
            printed = desk.prompt(host, f"{'/' if host == 'claude' else '$'}perpetuum:loop x --max-iterations 1").stdout
        else:
            printed = desk.run("perpetuum", "run", "x", "--host", host, "--judge=never", "--max-iterations=1").stdout
        assert desk.must("git", "show", "--name-only", "--format=%s").split() == ["Work", "work"], printed
        return [each.fresh for each in desk.model.requests[1:]]

    return go


def test_the_default_model_of_codex_works_is_guarded_and_asks_the_owner(loop, desk):
    desk.use_default_codex_model()
    questions = [{"title": "Which colour?", "options": ["Teal", "Red"]}, {"title": "Which name?"}]
    heard = loop(
        "codex",
        Tool("request_user_input_async", {"questions": questions}),
        Tool("send_message_to_user_async", {"message": "**May I drop Python 2?** It is in the way."}),
        Tool("send_message_to_user_async", {"message": "The page /a?b=1 is down."}),
        Shell("git push"),
        Shell("bash -i"),
        Shell("touch work"),
    )
    assert "exec" in desk.model.requests[0].tools and "exec_command" not in desk.model.requests[0].tools
    for words, result in zip(("Q1, Q2", "Q3", "passed on", "Q4", "Do not open a shell"), heard, strict=False):
        assert words in result
    asked = json.loads(desk.must("perpetuum", "status", "--json"))["open_questions"]
    assert [each["question"] for each in asked] == [
        "Which colour?",
        "Which name?",
        "**May I drop Python 2?** It is in the way.",
        "May the agent run this (push)? git push",
    ]
    assert "A) Teal B) Red" in (desk.repo / ".perpetuum/x/escalations.md").read_text()
    assert "The worker says: The page /a?b=1 is down." in (desk.repo / ".git/perpetuum/x/journal.jsonl").read_text()


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_a_push_in_another_folder_is_asked_about_with_that_folder(loop, desk, host):
    other = desk.repo.with_name("other")
    desk.must("git", "init", str(other))
    elsewhere = Shell("cd ../other && git push")
    if host == "codex":
        elsewhere = Tool("exec_command", {"cmd": "git push", "workdir": str(other), "login": False})
    loop(host, elsewhere, Shell("git push"), Shell("touch work"))
    asked = json.loads(desk.must("perpetuum", "status", "--json"))["open_questions"]
    assert [each["action"] for each in asked] == [f"cd {other.resolve()} && git push", "git push"]


def test_claude_stays_in_the_checkout_that_is_checked(loop, desk):
    subagent = Tool("Agent", {"description": "d", "prompt": "p", "isolation": "worktree"})
    heard = loop("claude", Tool("EnterWorktree", {}), subagent, Shell("touch work"))
    assert all("Only this checkout" in result for result in heard[:2])
    assert len(desk.must("git", "worktree", "list").splitlines()) == 1


def test_a_codex_worker_cannot_type_past_the_guard_and_its_judge_has_the_default_model_too(desk):
    desk.use_default_codex_model()
    desk.model.policy = in_order(Script(TYPES), DONE)
    desk.codex("x", "-s", "workspace-write")
    (desk.repo / "typed").unlink()  # Left alone, Codex lets it.

    worker = in_order(Script(TYPES), Shell("touch work"), DONE)

    def policy(request):
        if not is_judge(request):
            return worker(request)
        return verdict(request, "accept") if request.after_tool else Shell("touch judged")

    desk.model.policy, before = policy, len(desk.model.requests)
    desk.must("perpetuum", "run", "x", "--host", "codex")
    assert desk.sh("ls").split() == ["README.md", "work"]
    status = json.loads(desk.must("perpetuum", "status", "--json"))
    assert status["tokens"] == 1050 * (len(desk.model.requests) - before)


def test_a_claude_worker_is_told_that_it_may_run_the_check_and_does(desk):
    check = "sh -c 'echo checked-$((6 * 7))'"
    desk.model.policy = in_order(Shell(check), Shell("touch work"), DONE)
    printed = desk.must("perpetuum", "run", "x", "--host", "claude", "--judge", "never", "--check", check)
    assert "It may run your checks, exactly as you wrote them." in printed and "host denied" not in printed
    assert "checked-42" in desk.model.requests[1].fresh
    assert "exactly as written" in desk.model.requests[0].text


@pytest.mark.long
def test_the_default_model_asks_in_the_interactive_program_too(desk, terminal):
    desk.use_default_codex_model()
    desk.install("codex")
    question = Tool("request_user_input_async", {"questions": [{"title": "Which colour?"}]})
    desk.model.policy = in_order(question, Shell("touch work"), DONE)
    screen = terminal("codex")
    screen.say("$perpetuum:loop x")
    assert re.search(r"saved as Q1(?s:.*)kept \w{7}", screen.wait_for("ended: completed"))
