"""Has an order carried out, once. Each gets a process of its own, as a command in a shell does."""

import asyncio
import re
import subprocess
import tempfile
from collections import defaultdict
from typing import NamedTuple

from perpetuum.execution import posix, process
from perpetuum.store import tool_paths
from perpetuum.system.installation import own_command
from perpetuum.views.watch import Reading
from perpetuum.views.web_board.orders import Order

MOST_RECEIPTS = 500
REPLY_BYTES = 8000
OF_THE_START_FOLDER = ("PWD", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Reply(NamedTuple):
    done: bool
    text: str


class Courier:
    def __init__(self) -> None:
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._receipts: dict[tuple[str, Order], tuple[int, int, Reply]] = {}
        """For each order that was carried out, where the journal ended before and after that."""

    async def deliver(self, reading: Reading, order: Order) -> Reply:
        loop = reading.view.loop
        what = reading.key, order.model_copy(update={"offset": 0})
        async with self._turns[reading.key]:
            receipt = self._receipts.get(what)
            if receipt is not None and await asyncio.to_thread(order.repeats, loop, *receipt[:2]):
                return Reply(True, f"That was sent before, and is not done twice. {receipt[2].text}")
            before = loop.journal.path.stat().st_size
            reply = await asyncio.to_thread(_carry_out, reading, order)
            if reply.done:
                after = loop.journal.path.stat().st_size
                self._receipts = dict([*self._receipts.items()][-MOST_RECEIPTS:]) | {what: (before, after, reply)}
            return reply


def _carry_out(reading: Reading, order: Order) -> Reply:
    """The order goes through stdin, since anyone can read a command line. It is finished even if the board stops."""
    view = reading.view
    with tempfile.TemporaryFile() as output:
        finished = subprocess.run(
            [*own_command(), "board-order", f"--name={view.name}"],
            cwd=view.folder,
            env=process.environment(dict.fromkeys(OF_THE_START_FOLDER) | tool_paths.changes_for(view.loop)),
            input=order.model_dump_json().encode(),
            stdout=output,
            stderr=output,
            **posix.OWN_GROUP,
        )
        output.seek(max(0, output.seek(0, 2) - REPLY_BYTES))
        said = output.read().decode(errors="replace").strip()
    text = view.quoting(re.sub(r"(?m)^perpetuum:? ", "", said))
    return Reply(finished.returncode == 0, view.censor(text) or "Done.")
