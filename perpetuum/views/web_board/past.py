"""Finds any turn of a loop. A whole journal is read only for an old one, and then only once."""

from perpetuum.views.history import LoggedTurn, Timeline
from perpetuum.views.overview import Overview

RECENT = 30


class Past:
    def __init__(self) -> None:
        self._of: object = None
        self._history = Timeline()

    def labelled(self, view: Overview, label: str) -> LoggedTurn | None:
        if recent := [each for each in view.recent(RECENT) if each.iteration.label == label]:
            return recent[-1]
        found = [each for each in self._turns(view) if each.iteration.label == label]
        return view.as_it_stands(found[-1], self._history) if found else None

    def before(self, view: Overview, number: int, most: int) -> list[LoggedTurn]:
        earlier = [each for each in self._turns(view) if each.iteration.number < number]
        return [view.as_it_stands(each, self._history) for each in earlier[-most:]]

    def _turns(self, view: Overview) -> list[LoggedTurn]:
        if view.damage:
            return []
        if (of := (view.loop.folder, view.contract.created_at)) != self._of:
            self._of, self._history = of, Timeline()
        for _ in self._history.catch_up(view.loop):
            pass
        return self._history.turns
