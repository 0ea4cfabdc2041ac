"""Where a scenario runs: an empty home, repositories, and commands forked from a parent that has the imports done."""

import json
import os
import pkgutil
import random
import shutil
import subprocess
import sys
import tempfile
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import perpetuum
from perpetuum.cli.context import Context
from perpetuum.cli.main import execute
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.rig.desk import GIT_CONFIG

NAME = "night"
UNBRAKED = ("--judge", "never", "--max-per-hour", "0", "--repairs", "0")


class Ground:
    """It replaces this process's environment, so each scenario has a process of its own."""

    def __init__(self, root, seed, *, full):
        self.root, self.seed, self.full, self.random = root, seed, full, random.Random(seed)
        (root / "home").mkdir()
        (root / "home/.gitconfig").write_text(GIT_CONFIG)
        (root / "bin").mkdir()
        (root / "bin/git").symlink_to(shutil.which("git"))
        path = f"{root}/bin:/usr/bin:/bin"
        os.environ.clear()
        os.environ.update(HOME=str(root / "home"), PATH=path, LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")

    def size(self, short, full):
        return full if self.full else short

    def repository(self, script="echo demo > README.md"):
        repo = Repository(Path(tempfile.mkdtemp(prefix="repo-", dir=self.root)))
        repo.sh(f"git init -q\n{script}\ngit add -A; git commit -qm Start")
        return repo

    def script(self, name, text):
        """A shell command that runs `text`."""
        (self.root / name).write_text(text)
        return f". '{self.root / name}'"


class Repository:
    def __init__(self, root):
        self.root = root

    def sh(self, script, stdin=""):
        done = subprocess.run(["sh", "-ec", script], cwd=self.root, input=stdin, text=True, capture_output=True)
        assert done.returncode == 0, f"{script}: {done.stdout}{done.stderr}"
        return done.stdout.removesuffix("\n")

    def loop(self, name=NAME):
        return Loop(Place.around(self.root), name, SystemClock())

    def events(self, kind, name=NAME):
        return [entry.event for entry in self.loop(name).entries() if isinstance(entry.event, kind)]

    def committed_iterations(self, branch="HEAD"):
        trailers = self.sh(f"git log --reverse --format='%(trailers:key=Perpetuum-Iteration,valueonly)' {branch}")
        return [int(number) for number in trailers.split()]

    def execute(self, *arguments, clock=None):
        return execute([str(each) for each in arguments], Context(self.root, clock or SystemClock()))

    def start(self, *arguments, clock=None):
        return Forked(lambda: self.execute(*arguments, clock=clock))

    def perpetuum(self, *arguments, exits=0, clock=None):
        command = self.start(*arguments, clock=clock).wait()
        assert command.status == exits, f"{str(arguments)[:300]} exited with {command.status}: {command.output[-2000:]}"
        return command.output

    def status(self, *arguments):
        return json.loads(self.perpetuum("status", "--json", *arguments))


class Forked:
    """`work` in a process group of its own. It returns the exit status."""

    def __init__(self, work, stdin=""):
        self.status = self.output = self.usage = None
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid:
            return
        status = 70
        try:
            os.setpgid(0, 0)
            with tempfile.TemporaryFile() as given:
                given.write(stdin.encode())
                given.seek(0)
                for number, file in enumerate((given, self._printed, self._printed)):
                    os.dup2(file.fileno(), number)
            sys.stdin = os.fdopen(0)
            status = work() or 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def poll(self, options=os.WNOHANG):
        """Whether it has ended."""
        if self.status is None and (ended := os.wait4(self.pid, options))[0]:
            self.status, self.usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
            with self._printed as printed:
                printed.seek(0)
                self.output = printed.read().decode(errors="replace")
        return self.status is not None

    def wait(self):
        self.poll(0)
        return self


def import_everything():
    heavy = ("board", "web_board", "charts", "page", "sending", "pytest_recorder", "__main__")
    heavy += ("fleet", "fleet_worker", "fleet_engine", "jobs")
    for module in pkgutil.walk_packages(perpetuum.__path__, "perpetuum."):
        if set(module.name.split(".")).isdisjoint(heavy):
            import_module(module.name)
    for library in ("git", "psutil", "tenacity", "platformdirs", "minijinja", "pathspec", "markdown_it"):
        import_module(library)
    for model in _descendants(import_module("pydantic").BaseModel):
        with suppress(Exception):
            model.model_rebuild()


def _descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)
