"""Lets a sandboxed command reach the servers that listen on this machine's loopback, such as a database."""

import shlex
import sys
from pathlib import Path

RELAY = Path(__file__).with_name("relay.py")
REACHED_AT = {
    "127.0.0.1": ("127.0.0.1",),
    "0.0.0.0": ("127.0.0.1",),
    "::ffff:127.0.0.1": ("127.0.0.1",),
    "::1": ("[::1]",),
    "::": ("127.0.0.1", "[::1]"),
}


def relay_line() -> str:
    """For a shell inside the sandbox to run first. Empty on macOS, where the sandbox shares the machine's loopback."""
    addresses = _listening() if sys.platform == "linux" else []
    relay = shlex.join([sys.executable, "-I", "-S", str(RELAY), *addresses])
    return f"{relay} </dev/null >/dev/null 2>&1" if addresses else ""


def _listening() -> list[str]:
    import psutil

    bound = (each.laddr for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
    return sorted({f"{host}:{each.port}" for each in bound if each for host in REACHED_AT.get(each.ip, ())})
