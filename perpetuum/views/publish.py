"""Tells the owner what this process has recorded. A fault here never reaches the loop."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from perpetuum.core import events as on
from perpetuum.core.text import one_line
from perpetuum.store.loop import OWNER_FOLDER, Loop
from perpetuum.system.files import write_atomically
from perpetuum.views import outbox
from perpetuum.views.checkpoint import checkpoint
from perpetuum.views.lines import line_for
from perpetuum.views.overview import Overview
from perpetuum.views.status import fields_of
from perpetuum.views.words import PAUSING

_FROM_A_DRIVER = (on.Bound, on.TurnStarted, on.Concluded, on.Waited)
_CHANGE_THE_REPORT = (
    on.Ended,
    on.Concluded,
    on.SetAside,
    on.Answered,
    on.Released,
    on.Undone,
    on.Restored,
    on.HandedOver,
    on.Pruned,
)


def publish(loop: Loop) -> list[str]:
    """Drains `loop.unpublished` into lines, status.json, report.md and notices. It never raises and never waits."""
    entries, lines = loop.unpublished.copy(), list[str]()
    del loop.unpublished[: len(entries)]  # Another thread may have added more.
    from_driver = any(isinstance(each.event, _FROM_A_DRIVER) for each in entries)
    with _telling_faults("The loop's news could not be read", lines):
        view = Overview(loop, from_driver=from_driver, read_files=False)
        lines += filter(None, (_line(view, entry) for entry in entries))
        if view.state.phase == "ended" and any(isinstance(each.event, _CHANGE_THE_REPORT) for each in entries):
            with _telling_faults("report.md could not be written", lines):
                from perpetuum.views.report import report_markdown
                from perpetuum.views.report_commands import home_of

                path = loop.make_owner_folder() / "report.md"
                saved = Overview(loop, home=home_of(loop.place), from_driver=from_driver, read_files=False)
                write_atomically(path, report_markdown(saved))
        with suppress(Exception):  # It would be said after every turn, and `status --json` does not need the file.
            text = json.dumps(fields_of(view), indent=1, ensure_ascii=False)
            write_atomically(loop.make_owner_folder() / "status.json", text + "\n")
        try:
            from perpetuum.views.notices import notify

            notify(view, entries)
        except Exception as error:
            outbox.note_failure(loop, view.censor.line(f"A notice could not be sent: {error}"))
    return lines


def write_checkpoint(loop: Loop) -> str:
    """Returns the text, even where the file cannot be written."""
    text = checkpoint(Overview(loop, from_driver=True))
    with suppress(Exception):
        write_atomically(loop.make_owner_folder() / "checkpoint.md", text)
    return text


def _line(view: Overview, entry: on.Entry) -> str | None:
    line = line_for(entry, view.contract, view.commands)
    if isinstance(entry.event, on.Ended) and view.state.phase == "ended":
        folder = view.loop.owner_folder if view.settings.worktree else f"{OWNER_FOLDER}/{view.name}"
        line = f"{line} {view.progress}. Report: {folder}/report.md"
    if isinstance(entry.event, on.Paused) and view.pausing:
        return f"perpetuum pausing: {PAUSING}"
    still_so = isinstance(entry.event, on.Ended | on.Paused) and entry.event.why == view.state.why
    if still_so and view.go_on and view.state.reason != "plateau":
        line = f"{line}  (to go on: {view.go_on})"
    return line


@contextmanager
def _telling_faults(what: str, lines: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        lines.append(one_line(f"perpetuum note: {what}: {error}", 400))
