"""The detached process that empties the outbox, through Apprise and --notify-command."""

import json
import threading
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from perpetuum.core.errors import Refused
from perpetuum.execution.base import Command
from perpetuum.execution.local import LocalExecutor
from perpetuum.execution.tokens import withheld
from perpetuum.store.loop import Loop
from perpetuum.system.files import read_tail
from perpetuum.system.installation import require_extra
from perpetuum.views import outbox
from perpetuum.views.censor import Censor

TIME_LIMIT_SECONDS = 30.0
UNKNOWN = "is not an address that Apprise knows"


def require_known(addresses: Sequence[str]) -> None:
    """So that a slip shows at the start, and not as a night without a notice."""
    require_extra("notify")
    from apprise import Apprise

    for url in addresses:
        if not Apprise().add(url):
            raise Refused(f"{_which(url)} {UNKNOWN}. Its forms are at https://github.com/caronc/apprise")


def send_notices(loop: Loop, time_limit: float = TIME_LIMIT_SECONDS) -> None:
    with FileLock(outbox.folder(loop) / "lock"):
        for path in outbox.take(loop):
            settings, notice = loop.settings, json.loads(path.read_bytes())
            faults = [_by_apprise(url, notice, time_limit) for url in settings.notify]
            if settings.notify_command:
                faults.append(_by_command(loop, settings.notify_command, path, time_limit))
            failed = "; ".join(filter(None, faults))
            text = f'The notice "{notice["title"]}" did not arrive: {failed}' if failed else ""
            outbox.note_failure(loop, Censor(settings).line(text, 1000))


def _by_apprise(url: str, notice: dict[str, Any], time_limit: float) -> str | None:
    try:
        require_extra("notify")
    except Refused as refusal:
        return str(refusal)
    from apprise import Apprise, AppriseAsset, NotifyFormat

    which = _which(url)
    service = Apprise(asset=AppriseAsset(app_id="perpetuum", async_mode=False))
    if not service.add(url):
        return f"{which} {UNKNOWN}"
    body = notice["text"] + (f"\n{notice['command']}" if notice["command"] else "")
    delivered = threading.Event()

    def deliver() -> None:
        if service.notify(body=body, title=notice["title"], body_format=NotifyFormat.TEXT):
            delivered.set()

    # Apprise limits each read, which a server that trickles its answer never trips.
    thread = threading.Thread(target=deliver, daemon=True)
    thread.start()
    thread.join(time_limit)
    if delivered.is_set():
        return None
    return f"{which} gave no answer in {time_limit:g}s" if thread.is_alive() else f"{which} refused it or is down"


def _which(url: str) -> str:
    scheme, separator, _ = url.partition("://")
    return f"--notify {scheme}://…" if separator and scheme.isalnum() else "--notify"


def _by_command(loop: Loop, command: str, notice: Path, time_limit: float) -> str | None:
    with TemporaryDirectory() as scratch:
        output = Path(scratch, "output")
        finished = LocalExecutor().run(
            Command(command, loop.place.root, output, time_limit, stdin=notice, env=withheld())
        )
        if finished.cut:
            return f"--notify-command did not finish in {time_limit:g}s"
        said = read_tail(output, 2000).strip().rpartition("\n")[2]
    return None if finished.ok else f"--notify-command exited with status {finished.status}{said and f' ({said})'}"
