"""Runs the end of a turn in a forked process, and strikes at a chosen write.

Python's audit hook hears of every file operation and every child process, so no write can be forgotten here.
"""

import errno
import json
import mmap
import os
import signal
import sys
import traceback
from contextlib import suppress
from itertools import count

from perpetuum.core.errors import PerpetuumError

CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.chmod", "os.truncate", "os.utime"}
NEED_SPACE = {"open", "os.mkdir", "os.symlink", "subprocess.Popen"}


def _writes(event, arguments):
    if event == "open":
        return arguments[2] & (os.O_WRONLY | os.O_RDWR) and arguments[0] != os.devnull
    return event in CHANGES or event == "subprocess.Popen"


def _in_child(shop, before_each_write, afterwards=lambda: None):
    """Returns whether the child was killed."""
    if pid := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    try:
        moments, sys.dont_write_bytecode = count(), True
        shop.reopen()
        sys.addaudithook(lambda event, arguments: _writes(event, arguments) and before_each_write(next(moments), event))
        shop.end_turn()
        shop.go_on()
        afterwards()
    except (OSError, PerpetuumError) as error:
        if "No space left" not in str(error):
            traceback.print_exc()
            os._exit(1)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def kill_at(shop, moment):
    """Returns whether the fault struck."""
    return _in_child(shop, lambda now, _: now == moment and os.kill(os.getpid(), signal.SIGKILL))


def fill_disk_at(shop, moment):
    """Returns whether the fault struck. The loop may survive it, so the exit status cannot tell."""

    def refuse(now, event):
        if now >= moment and event in NEED_SPACE:
            struck[0] = True
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with mmap.mmap(-1, 1) as struck:  # Shared with the child.
        _in_child(shop, refuse)
        return bool(struck[0])


def telling_moments(shop, fault):
    """Ends the turn, and returns a moment for each state that the disk went through. Many git calls only read.

    The last renames need no space, so a full disk has no moment there.
    """
    moments, last, reach = [], None, 0

    def look(now, event):
        nonlocal last, reach
        if fault is not fill_disk_at or event in NEED_SPACE:
            reach = now
        if (disk := _disk(shop.root)) != last:
            moments.append(now)
        last = disk

    with (shop.root.parent / "moments.json").open("w+") as file:
        _in_child(shop, look, afterwards=lambda: print(json.dumps([moments, reach]), file=file, flush=True))
        file.seek(0)
        moments, reach = json.load(file)
    return [moment for moment in moments if moment <= reach]


def _disk(root):
    found = {}
    for path in root.rglob("*"):
        with suppress(FileNotFoundError):
            stat = path.lstat()
            found[path] = None if path.is_dir() else (stat.st_ino, stat.st_size, stat.st_mode)
    return found
