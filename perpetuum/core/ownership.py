"""Whose the changes in a worker's checkout are, and every event that may change or rely on that."""

from enum import StrEnum

from perpetuum.core import events as on


class Ownership(StrEnum):
    HELD = "held"
    """By the loop: changes are the agent's, and may be undone."""
    RELEASED = "released"
    """At a recorded tree: changes since are the owner's."""
    LOST = "lost"
    """The loop stopped without letting go: changes must pass the gate, and are never undone."""

    @property
    def with_agent(self) -> bool:
        return self is HELD

    @property
    def with_owner(self) -> bool:
        return self is RELEASED

    @property
    def unknown(self) -> bool:
        return self is LOST


HELD, RELEASED, LOST = Ownership

# Any process may record Lost, so a step that is under way may find it there, and still has to say how it ended.
TABLE: dict[type[on.Event], dict[Ownership, Ownership]] = {
    on.Held: {HELD: HELD, RELEASED: HELD, LOST: HELD},
    on.Released: {HELD: RELEASED, LOST: RELEASED},
    on.Lost: {HELD: LOST, RELEASED: RELEASED, LOST: LOST},
    on.TurnStarted: {HELD: HELD},
    on.Intended: {HELD: HELD},
    on.Folded: {HELD: HELD, LOST: LOST},
    on.Abandoned: {HELD: HELD, LOST: LOST},
    on.Concluded: {HELD: HELD, LOST: LOST},
    on.Merging: {HELD: HELD},
    on.Landed: {HELD: HELD, LOST: LOST},
    on.SetAside: {HELD: HELD, LOST: LOST},
}
"""For each event, the states that allow it and where it leads. Other events do not concern the checkout."""


class IllegalEvent(Exception):
    """A fault of ours."""


def after(ownership: Ownership, event: on.Event) -> Ownership:
    """Never fails: what a journal holds has happened."""
    return TABLE.get(type(event), {}).get(ownership, ownership)


def require_allowed(ownership: Ownership, event: on.Event) -> None:
    if ownership not in TABLE.get(type(event), (ownership,)):
        raise IllegalEvent(f"{type(event).__name__} is not allowed while the checkout is {ownership}")
