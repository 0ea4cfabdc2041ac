"""A real Gitea on loopback, from conda-forge."""

import base64
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import count
from typing import NamedTuple

from tests.rig.desk import until
from tests.rig.toolchains import gitea_program

PASSWORD = "a-password-for-tests"
SETTINGS = """
RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$32
[api]
MAX_RESPONSE_ITEMS = 5
DEFAULT_PAGING_NUM = 5
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""
"""Pages are short, so that a few issues fill several."""


class SeenPull(NamedTuple):
    number: int
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    url: str


class Gitea:
    """`owner` has every repository. Of the other users, `colleague` may write to them and `stranger` may read."""

    def __init__(self, folder):
        self.folder, self._names = folder, count(1)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "app.ini").write_text(SETTINGS.format(port=self.port, folder=folder))
        self._command = [gitea_program(), "--work-path", folder, "--config", folder / "app.ini"]
        self._env = {"HOME": str(folder), "PATH": os.environ["PATH"], "GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT": "true"}
        self._run("migrate")
        admin = ("--username", "admin1", "--password", PASSWORD, "--email", "admin@example.com", "--admin")
        self._run("admin", "user", "create", *admin)
        self.tokens = {}

    def start(self):
        with (self.folder / "web.log").open("ab") as log:
            self._server = subprocess.Popen([*self._command, "web"], env=self._env, stdout=log, stderr=log)
        while not self._listens():
            assert self._server.poll() is None, (self.folder / "web.log").read_text()
            time.sleep(0.1)
        for user in {"owner", "colleague", "stranger"} - self.tokens.keys():
            account = {"username": user, "password": PASSWORD, "email": f"{user}@example.com"}
            self.call("POST", "/admin/users", account | {"must_change_password": False}, "admin1")
            scopes = {"name": "tests", "scopes": ["write:repository", "write:issue"]}
            self.tokens[user] = self.call("POST", f"/users/{user}/tokens", scopes, user)["sha1"]

    def stop(self):
        self._server.kill()
        self._server.wait()

    def call(self, method, path, body=None, user="owner"):
        login = base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, f"/api/v1{path}", None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            content = response.read()
        finally:
            connection.close()
        assert response.status < 300, (method, path, response.status, content)
        return json.loads(content or "null")

    def repository(self):
        return GiteaRepository(self, f"shop{next(self._names)}")

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _run(self, *arguments):
        done = subprocess.run([*self._command, *arguments], env=self._env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


class GiteaRepository:
    """A private one, and what people do to it. `GitHubRepository` has the same methods."""

    kind = "gitea"

    def __init__(self, server, name):
        self.server, self.name = server, f"owner/{name}"
        self.remote = f"{server.url}/{self.name}.git"
        self.folder = server.folder / "data/gitea-repositories" / f"{self.name}.git"
        """The bare repository, to read."""
        self.remote_with_password = self.remote.replace("://", f"://colleague:{PASSWORD}@")
        self.token = server.tokens["owner"]
        self.env = {"GITEA_TOKEN": self.token}
        self.readers_env = {"GITEA_TOKEN": server.tokens["stranger"]}
        self._labels = {}
        server.call("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
        self.call("PUT", "/collaborators/colleague", {"permission": "write"})
        self.call("PUT", "/collaborators/stranger", {"permission": "read"})

    def call(self, method, path, body=None, user="owner"):
        return self.server.call(method, f"/repos/{self.name}{path}", body, user)

    def issue(self, title, body="", labels=("agent",), blocked_by=()):
        """Returns its number."""
        for label in set(labels) - self._labels.keys():
            self._labels[label] = self.call("POST", "/labels", {"name": label, "color": "#00aabb"})["id"]
        issue = {"title": title, "body": body, "labels": [self._labels[label] for label in labels]}
        number = self.call("POST", "/issues", issue)["number"]
        for blocker in blocked_by:
            owner, name = self.name.split("/")
            self.call("POST", f"/issues/{number}/dependencies", {"owner": owner, "repo": name, "index": blocker})
        return number

    def close(self, number):
        """An issue or a pull request."""
        self.call("PATCH", f"/issues/{number}", {"state": "closed"})

    def pulls(self):
        """Oldest first."""
        found = []
        while page := self.call("GET", f"/pulls?state=all&sort=oldest&page={len(found) // 5 + 1}")[len(found) % 5 :]:
            found += page
        return [
            SeenPull(
                p["number"],
                p["head"]["label"],
                p["base"]["ref"],
                p["title"].removeprefix("WIP: "),
                p["body"],
                p["draft"],
                p["html_url"],
            )
            for p in sorted(found, key=lambda each: each["number"])
        ]

    def edit(self, number, body):
        self.call("PATCH", f"/pulls/{number}", {"body": body})

    def status(self, commit, state, text=""):
        self.call("POST", f"/statuses/{commit}", {"state": state, "context": "build", "description": text})

    def review(self, number, user, text, on_line=None):
        """Asks for changes. `on_line` is a path and a comment on its first line."""
        comments = [{"path": on_line[0], "body": on_line[1], "new_position": 1}] if on_line else []
        review = {"event": "REQUEST_CHANGES", "body": text, "comments": comments}
        self.call("POST", f"/pulls/{number}/reviews", review, user)

    def merge(self, number):
        self.call("PATCH", f"/pulls/{number}", {"title": "Ready"})
        assert until(lambda: self.call("GET", f"/pulls/{number}")["mergeable"], 60)
        self.call("POST", f"/pulls/{number}/merge", {"Do": "squash"})


@contextmanager
def running_gitea(folder):
    """It listens in the caller's network, so a test on the real hosts starts its own."""
    server = Gitea(folder)
    try:
        server.start()
        yield server
    finally:
        server.stop()
