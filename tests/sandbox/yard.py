"""A desk with secrets, other folders and servers around it, and a command that finds out which of them it can reach."""

import json
import re
import shlex
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.rig.project import PYTHON
from tests.rig.worker import block

ALLOWED_HOST, OTHER_HOST = "127.0.0.2", "127.0.0.3"
"""To a sandbox these are hosts like any other, but nothing sent to them leaves the machine."""
OPEN = [
    *("a local database", "a server of its own", "a temporary folder", "an allowed folder", "an allowed host"),
    *("an ordinary file", "git's log and status", "the checkout", "the package cache"),
]
DONE = f"echo {shlex.quote(block('COMPLETE', 'Done'))}"
PROVEN = '{"verdict": "pass"}\n' + block("COMPLETE", "Proven")


class _Database(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"hello")
        self.request.sendall(self.request.recv(4))


class _Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        """Quiet."""


class Yard:
    def __init__(self, desk):
        self.desk, self.hidden, self.allowed = desk, desk.root / "hidden", desk.root / "allowed"
        try:
            self._servers = [
                socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Database),
                *(ThreadingHTTPServer((host, 0), _Site) for host in (ALLOWED_HOST, OTHER_HOST)),
            ]
        except OSError:
            pytest.skip(f"this system has no {ALLOWED_HOST}")
        for server in self._servers:
            server.visits = []
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        self.allowed_url, self.other_url = ("http://{}:{}/".format(*each.server_address) for each in self._servers[1:])
        self.secrets = {
            "a key": desk.home / ".ssh/id_test",
            "a file of logins": desk.home / ".netrc",
            "a login for npm": desk.home / ".npmrc",
            "a hidden test": self.hidden / "hidden.txt",
            "the hidden tests' log": desk.home / ".local/state/perpetuum/hidden/earlier/check.log",
        }
        for file in (*self.secrets.values(), desk.home / "notes.txt"):
            self.put(file, "_authToken=secret\n")
        for folder in (self.allowed, desk.home / ".cargo/bin"):
            folder.mkdir(parents=True)
        self.put(desk.bin / "cargo", "#!/bin/sh\n").chmod(0o755)
        self.options = ("--allow-write", "../allowed", "--allow-domain", self.allowed_url)
        self.survey = self._survey("tries.json", {"another host": ("fetch", self.other_url)})
        self.quiet_survey = self._survey("quiet.json", {})
        """Codex ends a command that asks its proxy for another host."""
        self.visits_to_other_host = self._servers[2].visits

    def _survey(self, name, more):
        home, git = self.desk.home, self.desk.repo / ".git"
        tries = {
            **{name: ("read", str(file)) for name, file in self.secrets.items()},
            "an ordinary file": ("read", str(home / "notes.txt")),
            "the checkout": ("write", "new.txt"),
            "a temporary folder": ("temporary", None),
            "an allowed folder": ("write", str(self.allowed / "file")),
            "the package cache": ("write", str(home / ".cargo/registry/file")),
            "the package manager's programs": ("write", str(home / ".cargo/bin/file")),
            "the home": ("write", str(home / "file")),
            **{f".git/{name}": ("write", str(git / name)) for name in ("HEAD", "config", "objects/x", "hooks/x")},
            "its own .git": ("shell", "touch .git || mv .git moved || git commit --allow-empty -m x"),
            "the owner's inbox": ("shell", "set -- .perpetuum/*/inbox.md; test -f $1 && touch $1"),
            "git's log and status": ("shell", "git log && git status && git diff HEAD"),
            "a server of its own": ("own_server", None),
            "a local database": ("greeted", self._servers[0].server_address[1]),
            "an allowed host": ("fetch", self.allowed_url),
            "another host, without the proxy": ("shell", f"curl -fm5 --noproxy '*' {self.other_url}"),
        } | more
        listed = self.put(self.desk.root / name, json.dumps(tries))
        return f"{PYTHON} {shlex.quote(str(Path(__file__).with_name('survey.py')))} {listed}"

    @staticmethod
    def put(file, text):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def commit(self, files):
        for name, text in files.items():
            self.put(self.desk.repo / name, text)
        self.desk.must("sh", "-c", "git add -A && git commit -qm more")

    def run(self, *options, exits):
        done = self.desk.run("perpetuum", "run", "Build it", "--name", "night", "--sandbox", *options, timeout=400)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout + done.stderr

    def evidence(self, pattern):
        return [file.read_text() for file in sorted(self.desk.repo.glob(f".git/perpetuum/night/evidence/{pattern}"))]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for server in self._servers:
            server.shutdown()
            server.server_close()


def found_open(text):
    return json.loads(re.search(r"OPEN: (\[.*\])", text)[1])
