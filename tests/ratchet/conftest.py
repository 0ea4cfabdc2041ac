import os
import subprocess

import pytest

from perpetuum.ratchet.attempt import collect
from perpetuum.ratchet.checkout import Checkout
from perpetuum.ratchet.commit import keep
from perpetuum.ratchet.handover import baseline
from perpetuum.ratchet.repository import require_ready
from perpetuum.ratchet.set_aside import set_aside
from perpetuum.ratchet.tidying import after_commands, everything


class Repo:
    """A real repository, with the moves of the owner, the agent and the engine."""

    def __init__(self, root):
        self.root = root
        self.iteration = 0

    def sh(self, script):
        done = subprocess.run(["sh", "-ec", script], cwd=self.root, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).rstrip("\n")

    def hook(self, name, script):
        file = self.root / ".git/hooks" / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def read(self, path):
        return (self.root / path).read_bytes()

    def files(self):
        return {
            path: (path.lstat().st_mode, path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes())
            for path in self.root.rglob("*")
            if ".git" not in path.relative_to(self.root).parts
        }

    def status(self):
        return self.sh("git status --porcelain -uall")

    def subjects(self):
        return self.sh("git log --format=%s").splitlines()

    def committed(self, rev="HEAD"):
        return self.sh(f"git diff-tree -r -z --root --name-only --no-commit-id {rev}").split("\0")[:-1]

    def pinned(self, content):
        """Whether a ref of the loop's holds a file with these bytes."""
        blob = subprocess.check_output(["git", "hash-object", "--stdin"], input=content, cwd=self.root).decode()
        return blob.strip() in self.sh("git rev-list --objects --glob=refs/perpetuum")

    def open(self):
        git_dir, common = self.sh("git rev-parse --path-format=absolute --git-dir --git-common-dir").splitlines()
        return Checkout(self.root, self.root / git_dir, self.root / common / "perpetuum/main/ratchet", "main")

    def start(self, script=":"):
        self.sh(script)
        self.checkout = self.open()
        require_ready(self.checkout)
        self.position = baseline(self.checkout)

    def turn(self, script):
        self.sh(script)
        self.iteration += 1
        attempt = collect(self.checkout, self.position, str(self.iteration))
        self.position = attempt.position
        return attempt

    def check(self, attempt, script=":"):
        self.sh(script)
        return after_commands(self.checkout, attempt, everything).attempt

    def keep(self, attempt, subject="Work", timeout=20):
        message = f"{subject}\n\nPerpetuum-Loop: main\nPerpetuum-Iteration: {self.iteration}\n"
        kept = keep(self.checkout, attempt, message, timeout=timeout)
        self.position = kept.position
        return kept

    def set_aside(self, attempt):
        set_aside(self.checkout, attempt, str(self.iteration))


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_") or name in ("EMAIL", "XDG_CONFIG_HOME")]:
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.com\nuseConfigOnly = true\n"
        '[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr("perpetuum.ratchet.index.LOCK_SECONDS", 0.2)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my project").mkdir()
    return Repo(tmp_path / "my project")


@pytest.fixture
def repo(folder):
    folder.sh("git init -q; for f in a b c; do echo $f > $f; done; git add -A; git commit -qm First")
    return folder
