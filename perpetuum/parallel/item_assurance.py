"""The four rules where no item lands: each is examined on its own commit, and the ending rests on them all."""

from perpetuum.core import events as on
from perpetuum.core.assurance import NOTHING_TO_CHECK, Assurance
from perpetuum.core.contract import Settings
from perpetuum.core.state import State
from perpetuum.core.text import count_of, one_line
from perpetuum.engine.gating import Gatekeeper
from perpetuum.gate.commands import quoted
from perpetuum.modes import queue
from perpetuum.modes.typed import Facts

UNSEEN = Assurance(tree="", lacking="The gate has not examined this commit as a whole.")


def examine(gatekeeper: Gatekeeper) -> str:
    """In the item's slot. A doubt sends it back once: hidden tests, say, may be waiting for another item."""
    slot = gatekeeper.custody.loop
    gatekeeper.custody.take_hold()
    earlier, tree = slot.state.assurance, gatekeeper.custody.position.tree
    if red := [check.command for check in slot.state.worker.measured.checks if not check.green]:
        found = Assurance(tree=tree, lacking=one_line(f"`{red[0]}` fails, as it did before this item.", 400))
    elif not queue.measured(slot.settings):
        found = Assurance(tree=tree, lacking=NOTHING_TO_CHECK)
    else:
        if not (earlier and earlier.tree == tree):
            gatekeeper.assure_whole(has_supervisor=False)
        found = slot.state.assurance or UNSEEN
        if found.doubt and not (earlier and earlier.doubt):
            return found.doubt
        lacking = found.lacking or found.doubt or queue.shortfall(slot.settings, slot.state)
        passing = (f"{quoted(line)} passes" for line in slot.settings.check)
        shown = tuple(dict.fromkeys((*passing, *found.shown)))
        found = found.model_copy(update={"lacking": one_line(lacking, 600), "shown": shown})
    slot.record(on.Assured(assurance=found))
    return ""


def of_all(settings: Settings, state: State) -> Assurance:
    """With a trigger, what has been merged or closed is past."""
    pulls = {key: each for key, each in state.pulls.items() if each.state == "open" or not settings.triggered}
    unchanged = (unit for unit in queue.with_status(state, "done") if Facts.of(unit).unshown)
    gaps = [
        *(f"{key}: {queue.names(each.failing)} fails on {each.url}" for key, each in pulls.items() if each.failing),
        *(f"{key}: the change that {each.url} asks for was not made." for key, each in pulls.items() if each.reopened),
        *(f"{key}: {each.outdated}" for key, each in pulls.items() if each.outdated and each.state == "open"),
        *(f"{key}: {lack}" for key, each in pulls.items() if (lack := (each.assurance or UNSEEN).lacking)),
        *(
            f"{unit.id} is done on the agent's word, with no change."
            for unit in unchanged
            if not settings.triggered or Facts.of(unit).cycle == state.cycles
        ),
        *["No item was handed over."] * (not pulls),
    ]
    more = f" ({count_of(len(gaps) - 1, 'more gap')}: see the pull requests)" if gaps[1:] else ""
    shown = f"{count_of(len(pulls), 'pull request')} passed the four rules, each on its own commit and not together"
    return Assurance(
        tree=state.worker.position.tree if state.worker.position else "",
        shown=() if gaps else (shown,),
        lacking=one_line(gaps[0], 600) + more if gaps else "",
        weakened=tuple(test for each in pulls.values() if each.assurance for test in each.assurance.weakened)[:20],
    )
