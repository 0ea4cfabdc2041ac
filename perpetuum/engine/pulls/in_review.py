"""Holds back a ticket whose work lies in an open pull request of another loop's, on this machine or any other."""

from collections.abc import Callable
from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.core.pull_requests import branch_for
from perpetuum.core.tickets import IN_REVIEW, Ticket
from perpetuum.engine.pulls.courier import Courier
from perpetuum.forges import pulls
from perpetuum.system.clock import Clock
from perpetuum.views.pull_text import linked_tickets


def holding_those_in_review(
    tickets: list[Ticket], root: Path, contract: Contract, clock: Clock, stop: Callable[[], bool] = lambda: False
) -> list[Ticket]:
    if not (tickets and contract.destination):
        return tickets
    (courier := Courier(root, contract, clock, stop)).require_still(contract.destination)
    held = {
        key: f"{IN_REVIEW} #{pull.number}"
        for branch, pull in pulls.open_ones(courier.forge)
        if branch.startswith(branch_for("")) and branch.partition(".")[0] != branch_for(contract.name)
        for key in linked_tickets(pull.body)
    }
    return [each.model_copy(update={"blocked_by": (held[each.key],)}) if each.key in held else each for each in tickets]
