"""Where an assignment asks for evidence, a claim stands only with a file written in that very turn."""

from pathlib import Path

from perpetuum.core.text import clip, printable, redact
from perpetuum.core.work import Refusal
from perpetuum.gate.trial import Trial
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically

MOST_BYTES = 1024**2
EXCERPT_BYTES = 1500


def proof_file(loop: Loop) -> Path:
    """The engine removes it before each turn, so whatever is there afterwards is fresh."""
    return loop.owner_folder / "proof.md"


def baseline(trial: Trial) -> None:
    return None


def examine(trial: Trial) -> Refusal | None:
    path = proof_file(trial.loop)
    if trial.assignment.proof and path.is_file() and not path.is_symlink():
        text = redact(printable(read_tail(path, MOST_BYTES))).strip()
        write_atomically(trial.evidence / path.name, text)
        trial.proof = clip(text, EXCERPT_BYTES)
    return None


def doubt(trial: Trial) -> str | None:
    if trial.assignment.proof and not trial.proof:
        return f"no evidence was written to {proof_file(trial.loop).relative_to(trial.root)}"
    return None
