"""What the owner says after they were shown a contract."""

from contextlib import suppress

from perpetuum.core.errors import Refused
from perpetuum.core.yes_or_no import is_yes_to_a_start
from perpetuum.session.hook import Hook
from perpetuum.store import offer
from perpetuum.store.place import Place

NO_ID = "-"


def note_reply(hook: Hook) -> None:
    """Any other message withdraws the contract, since a later "ok" may be about something else."""
    with suppress(Refused):
        place, text = Place.around(hook.folder), hook.text("prompt")
        if shown := offer.standing(place, hook.session, hook.clock.now()):
            if is_yes_to_a_start(text):
                offer.save(place, shown._replace(accepted_in=hook.text("prompt_id") or NO_ID))
            else:
                offer.withdraw(place)


def forget_a_scheduled_yes(hook: Hook, place: Place) -> None:
    """Claude Code's agent can schedule a prompt for itself. Only the transcript tells, and only after the prompt."""
    from perpetuum.hosts.claude.transcript import is_from_a_person

    shown = offer.standing(place, hook.session, hook.clock.now()) if hook.host_name == "claude" else None
    if shown and shown.accepted_in and not is_from_a_person(hook.transcript_path, shown.accepted_in):
        offer.save(place, shown._replace(accepted_in=""))
