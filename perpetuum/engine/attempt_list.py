"""The file that lists every attempt so far, for a worker whose brief has room for the last few."""

from collections.abc import Iterator
from contextlib import suppress

from perpetuum.core import events as on
from perpetuum.core.record import Record
from perpetuum.core.text import one_line
from perpetuum.core.undoing import iterations_named
from perpetuum.core.work import Iteration
from perpetuum.ratchet.pins import attempt_ref
from perpetuum.store.loop import Loop
from perpetuum.system.files import signature, write_atomically

FILE = "attempts.md"
BOOKMARK = "attempts.json"


class _Bookmark(Record):
    """With it, a turn appends its own line and does not read the journal again."""

    offset: int = 0
    item: str = ""
    file: list[int] = []  # noqa: RUF012


def bring_up_to_date(loop: Loop) -> None:
    """A worker that has an item gets those of its item alone."""
    path, item, mark = loop.make_owner_folder() / FILE, loop.state.item, _Bookmark()
    with suppress(OSError, ValueError):
        mark = _Bookmark.model_validate_json((loop.private / BOOKMARK).read_bytes())
    is_as_left = bool(mark.offset) and (mark.item, mark.file) == (item, signature(path)) and not path.is_symlink()
    lines, offset = list[str](), mark.offset if is_as_left else 0
    for entry, offset in loop.journal.read(offset):  # noqa: B007, B020
        lines += _lines(loop.name, entry, item) if entry else ()
    text = "".join(f"- {line}\n" for line in lines)
    if is_as_left:
        with path.open("a", encoding="utf-8") as file:
            file.write(text)
    else:
        path.unlink(missing_ok=True)
        write_atomically(path, text)
    write_atomically(
        loop.private / BOOKMARK, _Bookmark(offset=offset, item=item, file=signature(path)).model_dump_json()
    )


def _lines(loop: str, entry: on.Entry, item: str) -> Iterator[str]:
    match event := entry.event:
        case on.Concluded(iteration=iteration) if iteration.counts and item in ("", iteration.assignment.unit):
            if iteration.outcome != "unchanged" or iteration.doubt:
                yield _line(loop, iteration)
        case on.SetAside() if not item:
            yield f"{event.label} set aside as {attempt_ref(loop, event.label)}: unfinished when the loop ended"
        case on.Undone() if not item:
            yield f"Since then, {event.what}."
        case on.Restored() if not item:
            yield f"Back on the branch: {iterations_named(event.iterations)}."


def _line(loop: str, iteration: Iteration) -> str:
    where = (
        f"kept as {iteration.commit:.12}" if iteration.commit else f"set aside as {attempt_ref(loop, iteration.label)}"
    )
    where = {"repair": "sent to repair", "unchanged": "changed nothing"}.get(iteration.outcome, where)
    parts = (
        f"{iteration.label} {where}: {iteration.summary}",
        "" if iteration.metric is None else f"metric {iteration.metric}",
        f"refused: {iteration.refusal.reason}" if iteration.refusal else "",
        iteration.doubt and f"not done: {iteration.doubt}",
        iteration.decisions and f"decided: {iteration.decisions}",
    )
    return one_line(" | ".join(filter(None, parts)), 1200)
