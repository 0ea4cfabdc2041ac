"""An action as its owner reads it. A yes is bound to these words, so they say all of what runs, and where."""

import os
import re
import shlex
from hashlib import sha256
from pathlib import Path

from perpetuum.consent.actions import Action
from perpetuum.consent.removal import checkout_around
from perpetuum.core.text import one_line, printable, redact

LONGEST_ASKED = 20_000
"""In characters."""
FITS_A_QUESTION = 1000
ONCE_CUT_AT = 1000


def with_folder(action: Action, own: Path) -> str:
    """Below the loop's `own` folder it is relative, since the item may go on in another worker's checkout."""
    folder = Path(os.path.realpath(action.folder or own))
    if folder == own:
        return action.text
    shown = folder.relative_to(own) if folder.is_relative_to(own) else folder
    return f"cd {shlex.quote(str(shown))} && {action.text}"


def is_at_home(action: Action, checkout: Path) -> bool:
    """Not in a repository inside the checkout, nor in a folder that the shell has yet to fill in."""
    folder = Path(os.path.realpath(action.folder or checkout))
    is_inside = folder.is_relative_to(checkout) and checkout_around(folder) == checkout
    return is_inside and not re.search(r"[$`]", str(folder.relative_to(checkout)))


def stored(command: str) -> str:
    """Without secrets, yet different for every command. An escape is made visible, as it would hide what follows."""
    return _marked(redact(printable(command.replace("\x1b", "␛"))), command)


def as_first_released(command: str) -> str:
    """How an answer from before commands were shown whole knows this one."""
    return _marked(redact(printable(command))[:ONCE_CUT_AT], command)


def question_about(kind: str, command: str) -> str:
    """Every view adds the command, if this does not hold all of it."""
    size = FITS_A_QUESTION if len(command.encode()) <= FITS_A_QUESTION else 80
    return f"May the agent run this ({kind})? {one_line(command, size)}"


def _marked(shown: str, command: str) -> str:
    return shown if shown == command else f"{shown}  # {sha256(command.encode(errors='replace')).hexdigest()[:16]}"
