"""Whatever the agents answer and the owner does, a mode has a next step, and its invariants hold."""

from random import Random

import pytest

from perpetuum.core.events import Planned
from perpetuum.core.work import Assignment
from tests.modes.table import Table, question_block


def any_answer(random):
    items = [
        {
            "id": f"t{n}",
            "title": f"Title {random.randrange(30)}",
            "depends_on": [f"t{n - 1}"][: n * random.randrange(2)],
        }
        for n in range(random.choice([0, 0, 1, 3]))
    ]
    return {
        "explore_plan": {"items": items},
        "verify_criteria": {"criteria": items},
        "verify_prove": {"verdict": random.choice(["pass", "pass", "fail"])},
        "deliver_goal": {"goal": ["It works"]},
        "deliver_plan": {"tickets": items},
    }, {"verdict": random.choice(["accept"] * 4 + ["reject", "escalate"]), "reason": f"R{random.randrange(5)}"}


def meddle(table, random):
    live = [unit.id for unit in table.state.plan.units if unit.status not in ("done", "skipped")]
    deeds = [table.owner_edits, lambda: table.add(f"Own {random.random()}")]
    deeds.append(lambda: table.checks(green=random.random() < 0.7))
    if live:
        deeds.append(lambda: table.record(table.skipping(random.choice(live))))
        deeds.append(lambda: table.record(Planned(order=(random.choice(live),))))
    random.choice(deeds)()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("mode", "options"),
    [("explore", {}), ("verify", {}), ("verify", {"fix": True}), ("deliver", {}), ("deliver", {"profile": "full"})],
)
def test_a_mode_copes(mode, options, seed):
    random, table = Random(seed), Table(mode, check=("make",), **options)
    for _ in range(60):
        if random.random() < 0.2:
            meddle(table, random)
        step = table.next()
        assert list(table.statuses.values()).count("active") <= 1
        if isinstance(step, Assignment):
            answers, ruling = any_answer(random)
            message = random.choice([answers.get(step.prompt, ruling)] * 6 + ["?", question_block(random.randrange(5))])
            change = step.role == "worker" and not step.read_only and random.random() < 0.7
            confirmed = step.role == "worker" and random.random() < 0.7
            table.turn(step.prompt, message, change=change, confirmed=confirmed, proof="seen" * step.proof)
        elif step.reason == "completed":
            assert table.state.worker.measured.green
            assert not any(unit.open for unit in table.state.plan.units)
            return
        else:
            assert step.reason in ("blocked", "stalled")
            assert not step.why.endswith((" .", ": ")), "an ending names what it waits for"
            table.answer(random.choice(["yes", "no"])) if table.state.open_questions else table.revive()
