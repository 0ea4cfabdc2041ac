import pytest

from perpetuum.core.events import Steered
from tests.modes.table import Table


def claimed_with_mail(table):
    table.turn(None, confirmed=True)
    table.record(Steered(mail=("Keep the old name",)))
    return table.next()


def test_a_message_sent_during_the_last_turn_gets_a_brief():
    table = Table("task")
    claimed_with_mail(table)
    assert "Keep the old name" in table.brief
    table.turn(None, confirmed=True)
    assert table.next().reason == "completed"


@pytest.mark.parametrize("limit", [{"max_iterations": 1}, {"stall_after": 1}])
def test_such_a_message_never_turns_completion_into_another_ending(limit):
    assert claimed_with_mail(Table("task", **limit)).reason == "completed"


def test_an_idle_agent_that_keeps_causing_messages_still_completes():
    table = Table("task")
    claimed_with_mail(table)
    assert claimed_with_mail(table).reason == "completed"
