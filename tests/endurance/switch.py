"""A network of our own: this process's namespace holds a bridge, and each host has a namespace that hangs on it."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from tests.rig.network import loopback_only
from tests.rig.programs import Unavailable

NETWORK = "10.77.0"
HUB = f"{NETWORK}.1"


class Switch:
    def __init__(self, ip, cleanup):
        self._ip, self._cleanup, self._hosts = ip, cleanup, 0
        self._run("link add hub type bridge", f"addr add {HUB}/24 dev hub", "link set hub up")

    def add(self, host):
        """Returns the words that run a command on that host."""
        namespace, self._hosts = f"perpetuum-{os.getpid()}-{host}", self._hosts + 1
        self._run(f"netns add {namespace}")
        self._cleanup.callback(self._run, f"netns delete {namespace}")
        self._run(f"link add {host} up master hub type veth peer name eth0 netns {namespace}")
        inside = (f"addr add {NETWORK}.{self._hosts + 1}/24 dev eth0", "link set eth0 up", "link set lo up")
        self._run(*(f"-netns {namespace} {each}" for each in inside))
        return self._ip, "netns", "exec", namespace

    @contextmanager
    def without(self, host):
        """Its link stays up, and its packets vanish."""
        self._run(f"link set {host} nomaster")
        yield
        self._run(f"link set {host} master hub")

    def _run(self, *commands):
        for command in commands:
            subprocess.run([self._ip, *command.split()], check=True)


@contextmanager
def own_network():
    with loopback_only() as is_private, ExitStack() as cleanup:
        if not (is_private and (ip := shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin"))):
            raise Unavailable("network namespaces need Linux, root and iproute2")
        yield Switch(ip, cleanup)
