"""Words a commit hook's refusal, and pauses a loop that no turn of the agent's would get past the hook."""

import re

from perpetuum.core.errors import CheckoutTrouble
from perpetuum.core.hook_words import MESSAGE_REFUSED, objection_in, without_frame
from perpetuum.core.text import printable, redact
from perpetuum.core.work import Refusal
from perpetuum.engine.custody import Custody
from perpetuum.ratchet.commit import CommitRefused
from perpetuum.system import side_files
from perpetuum.views.words import Commands

DETAIL_CHARACTERS = 2500
CANNOT_RUN = r"(?m): (?:command )?not found$|\(code 127\)|`pre-commit` not found|Command \"\S+\" not found"


def refusal_or_pause(custody: Custody, label: str, message: str, refused: CommitRefused) -> Refusal:
    """A pause leaves the turn at the gate, so that resuming commits its work without another turn."""
    output = redact(printable(str(refused)))
    objection = objection_in(output, message)
    if refused.of_message and _came_before(custody, label, objection.fingerprint):
        raise CheckoutTrouble(
            f"A commit hook refused two messages alike: {objection.quote.rstrip('.')}. "
            f"The work is still in the checkout. {_cure(custody, output)}"
        )
    if not refused.of_message and re.search(CANNOT_RUN, output) and _came_before(custody, label, objection.fingerprint):
        raise CheckoutTrouble(
            f"A commit hook cannot run: {objection.quote.rstrip('.')}. "
            f"The work has passed the gate, and is still in {custody.checkout.root}. Install there what the hook needs."
        )
    reason = MESSAGE_REFUSED if refused.of_message else "a commit hook refused it"
    return Refusal(
        step="commit", reason=f"{reason}: {objection.quote}", detail=without_frame(output)[-DETAIL_CHARACTERS:]
    )


def _came_before(custody: Custody, label: str, fingerprint: str) -> bool:
    """In another turn since the last commit. The same turn, gated again after a pause, goes back to the agent."""
    file, head = custody.checkout.folder / "refused-messages.json", custody.position.head
    stored = side_files.load(file)
    turns = stored.get("turns", {}) if stored.get("head") == head else {}
    side_files.save(file, head=head, turns=turns | {fingerprint: label})
    return bool(turns.get(fingerprint, label) != label)


def _cure(custody: Custody, output: str) -> str:
    loop = custody.loop
    command = Commands(name=loop.name if loop.settings.worktree else None)
    if not loop.settings.signoff and re.search(r"(?i)sign(?:ed)?[- ]?off|\bDCO\b", output):
        return f"For --signoff, type `{command('config signoff true')}`."
    return f"Change the hook, or tell the agent what it wants: `{command('nudge DIRECTION TEXT')}`."
