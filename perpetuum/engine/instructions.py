"""The owner's instructions to agents, from the loop's start. A judge loads no file that a worker can write."""

from contextlib import suppress

from perpetuum.core.text import clip, printable, redact
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail, write_atomically

FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
FILE_BYTES = 32_000
STORED = "instructions.md"


def store(loop: Loop) -> None:
    texts: dict[str, str] = {}
    for name in FILES:
        with suppress(OSError), (loop.place.root / name).open(encoding="utf-8-sig", errors="replace") as file:
            texts.setdefault(clip(redact(printable(file.read(FILE_BYTES + 1))), FILE_BYTES).strip(), name)
    if whole := "\n\n".join(f"From {name}:\n{text}" for text, name in texts.items() if text):
        write_atomically(loop.folder / STORED, whole)


def stored(loop: Loop) -> str:
    return read_tail(loop.folder / STORED, FILE_BYTES * (len(FILES) + 1))
