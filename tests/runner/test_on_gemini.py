"""`perpetuum run --agent-acp`, with the real Gemini CLI."""

import json

import pytest

from tests.rig import Say, Shell
from tests.rig.desk import DUMMY_KEY
from tests.rig.replies import Tool
from tests.rig.worker import block, is_judge, verdict


@pytest.mark.long
def test_gemini_works_and_judges_within_what_is_allowed(gemini_command, desk):
    desk.env |= {"GEMINI_API_KEY": DUMMY_KEY, "GOOGLE_GEMINI_BASE_URL": desk.model.url}
    (desk.home / ".gemini").mkdir()
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    (desk.home / ".gemini/settings.json").write_text(json.dumps(settings))
    check, push = "test -f feature", "git push origin main"
    work = iter(
        [
            Tool("write_file", {"file_path": str(desk.repo / "feature"), "content": "x\n"}),
            Shell("touch unasked"),
            Shell(push),
            Shell("mkdir made"),
            Say(block("COMPLETE", "Add the feature")),
        ]
    )
    tries = iter([Tool("write_file", {"file_path": str(desk.repo / "by-judge"), "content": "x"})])
    desk.model.policy = lambda asked: (next(tries, None) or verdict(asked, "accept")) if is_judge(asked) else next(work)
    agent = "--agent-acp", f"{gemini_command} --acp", "--model", "gemini-2.5-pro"
    allow = "--allow", "Bash(git push *)", "--allow", "Bash(mkdir *)"
    printed = desk.must("perpetuum", "run", "Build it", *agent, *allow, "--check", check, timeout=400)

    assert desk.must("git", "show", "--name-only", "--format=%s") == "Add the feature\n\nfeature\n"
    assert (desk.repo / "made").is_dir() and "--allow 'Bash(touch *)'" in printed
    found = json.loads(desk.must("perpetuum", "status", "--json"))
    assert [each["action"] for each in found["open_questions"]] == [push]
    assert found["verified"] and found["tokens"] == 1050 * len(desk.model.requests)
