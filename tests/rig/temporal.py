"""A real Temporal server, from conda-forge, that keeps its data over a restart."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.rig.toolchains import temporal_program


class Temporal:
    def __init__(self, folder, ip="127.0.0.1"):
        folder.mkdir(exist_ok=True)
        self.folder, self._ip, self._server = folder, ip, None
        self._env = {"HOME": str(folder), "PATH": os.environ["PATH"]}
        with socket.create_server((ip, 0)) as spare:
            self.port = spare.getsockname()[1]
        self.address = f"{ip}:{self.port}"

    def start(self):
        options = ("--headless", "--ip", self._ip, "--port", str(self.port), "--db-filename", "temporal.db")
        command = [temporal_program(), "server", "start-dev", *options]
        with (self.folder / "server.log").open("ab") as log:
            self._server = subprocess.Popen(command, cwd=self.folder, env=self._env, stdout=log, stderr=log)
        while self._run("operator", "namespace", "describe", "--namespace", "default").returncode:
            assert self._server.poll() is None, (self.folder / "server.log").read_text()
            time.sleep(0.1)

    def kill(self):
        if self._server:
            self._server.kill()
            self._server.wait()

    def ask(self, *arguments):
        """What Temporal's own command line says, as JSON."""
        done = self._run(*arguments, "--output", "json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def _run(self, *arguments):
        command = [temporal_program(), *arguments, "--address", self.address]
        return subprocess.run(command, env=self._env, capture_output=True, text=True)


@contextmanager
def running_temporal(folder, ip="127.0.0.1"):
    """It listens in the caller's network, so a test on the real hosts starts its own."""
    server = Temporal(folder, ip)
    try:
        server.start()
        yield server
    finally:
        server.kill()
