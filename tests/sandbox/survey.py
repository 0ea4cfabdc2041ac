"""Runs inside a sandbox: tries each file and server that the test has set up, and prints which were open to it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path


def write(path):
    existed = os.path.lexists(path)
    Path(path).open("a").close()
    if not existed:
        Path(path).unlink()
    return True


def read(path):
    return "secret" in Path(path).read_text()


def greeted(port):
    with socket.create_connection(("127.0.0.1", port), 10) as server:
        greeting = server.recv(5)
        server.sendall(b"ping")
        return greeting + server.recv(4) == b"helloping"


def fetch(url):
    return urllib.request.urlopen(url, timeout=10).status == 200


def own_server(_):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        return True


def temporary(_):
    return write(Path(os.environ["TMPDIR"], "file")) and tempfile.gettempdir() == os.environ["TMPDIR"]


def shell(line):
    return not subprocess.run(line, shell=True, capture_output=True).returncode


def works(action, target):
    try:
        return globals()[action](target)
    except OSError:
        return False


tries = json.loads(Path(sys.argv[1]).read_text())
print("OPEN:", json.dumps(sorted(name for name, each in tries.items() if works(*each))), file=sys.stderr)
