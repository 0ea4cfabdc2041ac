"""What has to hold before a loop with --pr starts, and what its owner is told will happen."""

from pathlib import Path

from perpetuum.core.contract import Contract
from perpetuum.core.errors import ForgeTrouble, Refused
from perpetuum.core.pull_requests import branch_for
from perpetuum.core.text import count_of
from perpetuum.engine.pulls.courier import Courier
from perpetuum.system.clock import Clock
from perpetuum.workspace.starting_branch import owners_branch


def with_destination(root: Path, contract: Contract, clock: Clock) -> Contract:
    """For a new loop. Nothing on the forge changes."""
    branch, settings = branch_for(contract.name), contract.settings
    try:
        courier = Courier(root, contract, clock)
        destination = courier.destination(owners_branch(root, contract))
        if taken := sorted(courier.remote.branches(branch, f"{branch}.*")):
            raise Refused(f"{destination.remote} has a branch {taken[0]} already. Give this loop another --name.")
        starts = (f"refs/heads/{settings.branch or branch}", "HEAD")
        if start := next(
            filter(None, (courier.git.ask("rev-parse", "--quiet", "--verify", ref) for ref in starts)), None
        ):
            courier.remote.require_push_right(start, branch)
            destination = destination.model_copy(update={"unpushed": courier.owners_commits(start, destination.base)})
    except ForgeTrouble as trouble:
        raise Refused(f"--pr cannot work here. {trouble}") from None
    return contract.model_copy(update={"destination": destination})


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
