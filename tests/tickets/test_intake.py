"""What readings of a tracker do to the plan."""

import re

from perpetuum.core.events import Planned
from perpetuum.core.plan import MOST_OPEN_UNITS, PlanState
from perpetuum.core.state import State
from perpetuum.core.tickets import Ticket
from perpetuum.modes import queue
from perpetuum.onboarding.ticket_units import intake
from perpetuum.steering.orders import skipped


class Plan:
    def __init__(self):
        self.plan = PlanState()

    def reads(self, *tickets):
        self.last = intake(self.plan, list(tickets))
        self.change(*self.last.units)

    def change(self, *units):
        self.plan = self.plan.after(Planned(units=units))

    def __getitem__(self, key):
        return next(unit for unit in self.plan.units if unit.id == key)

    @property
    def ready(self):
        return [unit.id for unit in queue.startable(State(plan=self.plan))]


def ticket(number, *blockers, body=""):
    return Ticket(key=f"#{number}", title="Same", body=body, blocked_by=tuple(f"#{each}" for each in blockers))


def test_ids_are_distinct_and_safe_whatever_the_keys():
    keys = ["#12", "T12", "t12", "ENG-7", "a/b#1", "a-b#1", "../x.lock", "$(x)", "任务", "работа", "9" * 300]
    (plan := Plan()).reads(*(Ticket(key=key, title="Same") for key in keys))
    assert len({each.lower() for each in plan.ready}) == len(keys) and {"T12", "ENG-7"} < set(plan.ready)
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,60}", each) for each in plan.ready)
    plan.reads(*(Ticket(key=key, title="Same") for key in reversed(keys)))
    assert plan.last.units == ()


def test_what_is_done_returns_only_once_its_ticket_was_closed_and_reopened():
    (plan := Plan()).reads(ticket(1), ticket(2, 1))
    plan.change(queue.done(plan["T1"], ""))
    plan.reads(ticket(1, body="More"), ticket(2, 1))
    assert plan.ready == ["T2"] and "done here already: T1" in plan.last.news[0]
    plan.reads(ticket(2, 1))
    assert (plan["T1"].status, plan.ready) == ("done", ["T2"])
    plan.reads(ticket(1), ticket(2, 1))
    assert plan.ready == ["T1"]


def test_the_owners_skip_and_title_stand_and_an_edit_revives_what_failed():
    (plan := Plan()).reads(ticket(1), ticket(2), ticket(3))
    plan.change(skipped(plan["T1"]), plan["T2"].model_copy(update={"title": "Mine"}), plan["T3"].now("failed", ""))
    plan.reads(ticket(2), ticket(3))
    plan.reads(ticket(1), ticket(2), ticket(3))
    assert (plan.ready, plan["T2"].title) == (["T2"], "Mine")
    plan.reads(ticket(1), ticket(2), ticket(3, body="A hint"))
    assert plan.ready == ["T2", "T3"]


def test_a_blocker_that_loses_its_label_holds_until_it_is_closed():
    (plan := Plan()).reads(ticket(1), ticket(2, 1))
    plan.reads(ticket(2, 1))
    assert plan.ready == [] and "T2 is blocked by #1" in plan.last.troubles[0]
    plan.reads(ticket(2))
    assert plan.ready == ["T2"]


def test_a_circle_and_the_limit_are_told_once():
    tickets = [ticket(1, 2), ticket(2, 1), *map(ticket, range(3, MOST_OPEN_UNITS + 3))]
    (plan := Plan()).reads(*tickets)
    circle, limit = told = plan.last.troubles
    assert "T1 → T2 → T1" in circle and "leaves out 2 tickets" in limit
    plan.reads(*tickets)
    assert plan.last.events(told) == []
    plan.reads(*tickets[2:])
    assert len(plan.ready) == MOST_OPEN_UNITS
