"""Keeps the hosts off the network, where the system allows."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.rig.programs import REJOIN_NETWORK, programs

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


@contextmanager
def loopback_only():
    """Move this thread, and all that it starts, to a network with loopback alone. Yields whether that was possible."""
    programs()  # Installing them needs the real network.
    if sys.platform != "linux":
        yield False
        return
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open("rb") as before:
        if libc.unshare(CLONE_NEWNET):
            yield False
            return
        REJOIN_NETWORK.append(lambda: libc.setns(before.fileno(), CLONE_NEWNET))
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield True
        finally:
            REJOIN_NETWORK.pop()
            if libc.setns(before.fileno(), CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
