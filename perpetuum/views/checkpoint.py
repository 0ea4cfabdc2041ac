"""About a hundred words that let an agent or the owner pick the work up."""

from collections.abc import Iterable

from perpetuum.views import words
from perpetuum.views.overview import Overview


def checkpoint(view: Overview) -> str:
    state, last = view.state, view.state.worker.last

    def listed(items: Iterable[str], each: int) -> str:
        return "; ".join(view.censor.line(item, each).rstrip(".") for item in items) or "none"

    upcoming = view.next or next((unit.title for unit in state.plan.units if unit.open), "")
    tests = f", tests {view.tests}" if view.tests else ""
    count = words.out_of(state.iterations, view.settings.max_iterations)
    crew = {"At work": [f"{each.item} (worker {each.worker})" for each in view.crew.busy]}
    crew |= {"To land": view.state.finished_items, "Blocked": [each.line for each in view.crew.blocked[:3]]}
    return (
        f"# Checkpoint of {view.name}\n\n"
        f"- Iteration: {count}, {view.label}; {view.kept}, {state.rejected} set aside{tests}\n"
        f"- Done: {listed(state.done[-3:], 70)}\n"
        f"- Decisions: {listed(state.decisions[-2:], 90)}\n"
        f"- Next: {view.censor.line(upcoming, 140) or 'not stated'}\n"
        f"- Files: {listed(last.files[:5] if last else (), 60)}\n"
    ) + "".join(f"- {heading}: {listed(items, 90)}\n" for heading, items in crew.items() if items)
