"""The test for people with an account, started as they would start it, but with the scripted model."""

import json
import sys
from pathlib import Path

from tests.rig import Say, Shell, Tool
from tests.rig.fixtures import mainly_on

SOLUTION = 'import re\n\n\ndef slugify(text):\n    return "-".join(re.findall("[a-z]+", text.lower()))\n'
DONE = "---PERPETUUM_STATUS---\nSTATUS: COMPLETE\nSUMMARY: Write slugify\n---END_PERPETUUM_STATUS---"
VERDICT = {"verdict": "accept", "reason": "It is all there."}


def start(desk, **env):
    desk.env |= env
    test = Path(__file__).with_name("test_account.py")
    return desk.run(sys.executable, "-B", "-m", "pytest", "-sq", "-p", "no:cacheprovider", test, timeout=300).stdout


@mainly_on("codex")
def test_it_passes_with_an_agent_that_does_the_task(desk, host):
    def policy(request):
        if '"verdict"' in request.text:
            structured = "StructuredOutput" in request.tools and not request.after_tool
            return Tool("StructuredOutput", VERDICT) if structured else Say(json.dumps(VERDICT))
        if request.after_tool:
            return Say(DONE)
        return Shell(f"printf %s '{SOLUTION}' > slug.py")

    desk.model.policy = policy
    said = start(desk, PERPETUUM_ACCOUNT_TEST=host)
    assert "1 passed" in said, said


@mainly_on("claude")
def test_a_costly_agent_is_stopped_by_the_cap(desk, host):
    desk.model.policy = lambda request: Say("Thinking.", input_tokens=600_000)
    said = start(desk, PERPETUUM_ACCOUNT_TEST=host)
    assert "1 failed" in said and ("ended: max_tokens" in said or "ended: max_cost" in said), said
    assert len(desk.model.requests) == 1


def test_it_runs_neither_by_default_nor_in_ci(desk):
    assert "1 skipped" in start(desk)
    assert "1 skipped" in start(desk, PERPETUUM_ACCOUNT_TEST="claude", CI="true")
    assert not desk.model.requests
