"""What has to hold before a loop with --pr starts, and what its owner is told will happen."""

from itertools import count
from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.core.errors import ForgeTrouble, Refused
from perpetuum.core.pull_requests import branch_for
from perpetuum.core.text import count_of
from perpetuum.engine.pulls.courier import Courier
from perpetuum.store import catalog
from perpetuum.store.place import Place
from perpetuum.system.clock import Clock
from perpetuum.workspace.starting_branch import owners_branch


def with_destination(place: Place, contract: Contract, clock: Clock) -> Contract:
    """For a new loop. Nothing on the forge changes."""
    root, settings = place.root, contract.settings
    try:
        courier = Courier(root, contract, clock)
        destination = courier.destination(owners_branch(root, contract))
        branch = branch_for(name := _free_name(place, contract, courier))
        starts = (f"refs/heads/{settings.branch or branch}", "HEAD")
        if start := next(
            filter(None, (courier.git.ask("rev-parse", "--quiet", "--verify", ref) for ref in starts)), None
        ):
            courier.remote.require_push_right(start, branch)
            destination = destination.model_copy(update={"unpushed": courier.owners_commits(start, destination.base)})
    except ForgeTrouble as trouble:
        raise Refused(f"--pr cannot work here. {trouble}") from None
    return contract.model_copy(update={"name": name, "destination": destination})


def _free_name(place: Place, contract: Contract, courier: Courier) -> str:
    """A name that the owner did not choose gives way to the branches that an earlier loop has left on the remote."""
    name, there = contract.name, sorted(courier.remote.branches(f"{branch_for(contract.name)}*"))
    taken = {branch.partition(".")[0]: branch for branch in there}
    if branch_for(name) not in taken:
        return name
    if contract.settings.name or catalog.exists(place, name):
        remote, branch = courier.remote.address, taken[branch_for(name)]
        raise Refused(f"{remote} has a branch {branch} already. Give this loop another --name.")
    others = (f"{name}-{number}" for number in count(2))
    return next(each for each in others if branch_for(each) not in taken and not catalog.exists(place, each))


def require_usable(root: Path, contract: Contract, clock: Clock) -> None:
    """For a loop that is continued. A forge that is down does not keep it from working."""
    if contract.destination is None:
        return
    try:
        (courier := Courier(root, contract, clock)).require_still(contract.destination)
        if not (address := courier.forge.address).token:
            raise ForgeTrouble(f"There is no token for {courier.forge.url}. {address.token_advice}")
    except ForgeTrouble as trouble:
        raise Refused(str(trouble)) from None


def banner_lines(contract: Contract) -> list[str]:
    if (where := contract.destination) is None:
        return []
    if contract.settings.hands_over_items:
        what = f"Each finished item is pushed to {where.remote} as {branch_for(contract.name)}.ITEM"
    else:
        when = "each cycle" if contract.settings.triggered else "the end"
        what = f"After {when}, the kept work is pushed to {where.remote} as {branch_for(contract.name)}"
    lines = [f"{what}, and opened as a draft pull request into {where.base}."]
    return lines + [f"Warning: that also publishes {of_yours(where.unpushed)}."] * bool(where.unpushed)


def of_yours(commits: int) -> str:
    return f"{count_of(commits, 'commit')} of yours that the remote lacks"
