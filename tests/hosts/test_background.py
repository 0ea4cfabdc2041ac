"""What `claude -p` leaves running in the background, on the real program."""

import pytest

from perpetuum.hosts.table import agent_for
from perpetuum.hosts.watchdog import Stream
from tests.rig import Fail, Say, Tool, in_order
from tests.rig.worker import block


@pytest.fixture
def run(at_desk, make_call, monkeypatch):
    monkeypatch.setattr(Stream, "linger_seconds", 0.2)
    return lambda **options: agent_for("claude", None).run(make_call(at_desk.repo, allow=("Bash",), **options))


def background(command):
    return Tool("Bash", {"command": command, "run_in_background": True})


@pytest.mark.parametrize("last", ["The build is done.", block("BLOCKED")], ids=["a remark", "a new report"])
def test_a_command_is_waited_for_and_the_last_report_stands(run, desk, model, last, tmp_path):
    waiting = f"until grep -qs '\"result\"' {tmp_path}/*/evidence/stdout; do sleep 0.1; done; sleep 1; touch late"
    model.policy = in_order(background(waiting), Say(block("COMPLETE")), Say(last))
    turn = run()
    assert (desk.repo / "late").exists()
    assert turn.message == (last if "STATUS" in last else f"{block('COMPLETE')}\n\n{last}")
    assert (turn.cut_off, turn.outage, turn.spend.tokens) == (None, None, 3150)


def test_a_server_is_ended_at_the_idle_timeout_and_the_reply_stands(run, desk, model):
    model.policy = in_order(background("sleep 600"), Say("Done."))
    turn = run(idle_timeout=6)
    assert turn.message == "Done." and "left running in the background" in turn.cut_off
    assert desk.processes() == []


def test_an_outage_does_not_wait_for_a_server(run, model):
    model.policy = in_order(background("sleep 600"), Fail.unauthorized())
    turn = run()
    assert (turn.outage.kind, turn.cut_off) == ("auth", None)
