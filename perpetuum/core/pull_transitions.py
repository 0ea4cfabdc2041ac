"""What events do to the loop's pull requests, and to the items that they hold."""

from perpetuum.core import events as on
from perpetuum.core import slot_transitions
from perpetuum.core.items import ItemWork
from perpetuum.core.state import State


def change_pulls(state: State, event: on.HandedOver | on.PullChanged) -> None:
    item, pulls = event.item, dict(state.pulls)
    if event.pull:
        pulls[item] = event.pull
        for key, other in pulls.items():  # A conflict has two sides.
            conflicts = (*(each for each in other.conflicts if each != item), *[item] * (key in event.pull.conflicts))
            if key != item and set(conflicts) != set(other.conflicts):
                pulls[key] = other.model_copy(update={"conflicts": conflicts})
    state.pulls = pulls
    if isinstance(event, on.HandedOver) and item in state.items:
        if event.closing:
            slot_transitions.close(state, event.closing)
            state.items = {key: each for key, each in state.items.items() if key != item}
        elif all(slot.item != item for slot in state.slots.values()):  # The owner has reopened it meanwhile.
            state.items = state.items | {item: ItemWork(mail=state.items[item].mail)}
