"""The contract that a session's owner was last shown, and their reply. It belongs to no loop."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from perpetuum.store.place import Place
from perpetuum.system.files import write_atomically

FILE = "perpetuum-offer"
"""The shell guard reads its first line."""
LIFETIME = timedelta(hours=1)
"""A later yes is more likely the answer to something else."""


class Offer(NamedTuple):
    session: str
    fingerprint: str
    shown_at: datetime
    accepted_in: str = ""
    """The owner's latest message, if that was a yes."""


def standing(place: Place, session: str, now: datetime) -> Offer | None:
    with suppress(FileNotFoundError, ValueError):
        whose, fingerprint, shown_at, accepted_in = (place.git_dir / FILE).read_text().split("\n")
        offer = Offer(whose, fingerprint, datetime.fromisoformat(shown_at), accepted_in)
        if now - offer.shown_at > LIFETIME:
            withdraw(place)
        elif whose == session:
            return offer
    return None


def save(place: Place, offer: Offer) -> None:
    write_atomically(place.git_dir / FILE, "\n".join(map(str, offer)))


def withdraw(place: Place) -> bool:
    """True for only one of several callers."""
    try:
        (place.git_dir / FILE).unlink()
    except FileNotFoundError:
        return False
    return True
