"""Where a benchmark runs: an empty home, an installed copy of the plugin, and repositories."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

CHECKOUT = Path(__file__).resolve().parent.parent
PLUGIN_FOLDERS = ("bin", "hooks", "perpetuum", "requirements", "templates")
GIT_CONFIG = "[user]\nname = Owner\nemail = owner@example.com\n"
TASK = "Make the parser accept quoted fields"
UNBRAKED = ("--name", "bench", "--max-per-hour", "0")


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float
    output: str = ""

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.wall + other.wall, self.cpu + other.cpu)


@dataclass(frozen=True)
class Result:
    work: str
    target: float | None
    measured: float
    detail: str
    is_least: bool = False
    """The target is the least that will do, and not the most."""

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        return "met" if (self.measured >= self.target if self.is_least else self.measured <= self.target) else "MISSED"


class Bench:
    def __init__(self, root: Path, rounds: int, *, small: bool) -> None:
        self.root, self.rounds, self.small = root, rounds, small
        self.plugin, self.programs = root / "plugin", root / "bin"
        self.perpetuum = self.plugin / "bin/perpetuum"
        for name in PLUGIN_FOLDERS:
            shutil.copytree(CHECKOUT / name, self.plugin / name, ignore=shutil.ignore_patterns("__pycache__"))
        self.programs.mkdir()
        (self.programs / "git").symlink_to(shutil.which("git") or "git")
        (root / ".gitconfig").write_text(GIT_CONFIG)
        self.environment = {
            "HOME": str(root),
            "PATH": f"{self.programs}:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PERPETUUM_PYTHON": sys.executable,
        }

    def large(self, size: int) -> int:
        return size // 100 if self.small else size

    def run(self, *command: str | Path, cwd: Path | None = None, stdin: str = "", **variables: str) -> Timing:
        cpu, started = _children_cpu(), time.perf_counter()
        done = subprocess.run(
            command, cwd=cwd or self.root, env=self.environment | variables, input=stdin, text=True, capture_output=True
        )
        timing = Timing(time.perf_counter() - started, _children_cpu() - cpu, done.stdout)
        expect(done.returncode == 0, f"{command} exited with {done.returncode}: {done.stdout}{done.stderr}")
        return timing

    def repository(self, files: int = 100, commits: int = 1) -> Path:
        root = Path(tempfile.mkdtemp(prefix="repository-", dir=self.root))
        self.run("git", "init", "--quiet", "--initial-branch=main", cwd=root)
        self.run("git", "fast-import", "--quiet", cwd=root, stdin="".join(_history(files, commits)))
        self.run("git", "checkout", "--quiet", "--force", cwd=root)
        # Git reads every file again until the index is younger than all of them, by the second.
        time.sleep(1)
        self.run("git", "status", cwd=root)
        return root

    def compare(
        self,
        work: str,
        target: float | None,
        ours: Callable[[], Timing],
        yardstick: Callable[[], Timing],
        repeat: int = 1,
    ) -> Result:
        """The two sides take turns, so that whatever else the machine does falls on both."""
        _warm_up, *pairs = [(ours(), yardstick()) for _ in range(1 + self.rounds * repeat)]
        wall = [median(pair[side].wall for pair in pairs) * 1000 for side in (0, 1)]
        cpu = [mean(pair[side].cpu for pair in pairs) for side in (0, 1)]
        detail = f"{wall[0]:.1f} ms against {wall[1]:.1f} ms; {cpu[0] / cpu[1]:.2f} in CPU time"
        return Result(work, target, wall[0] / wall[1], detail)


def expect(holds: bool, otherwise: str) -> None:
    """A quick failure must not pass for quick work."""
    if not holds:
        sys.exit(f"The benchmark is void: {otherwise}")


def edit(repository: Path) -> None:
    (repository / "folder0/file0").write_text(os.urandom(8).hex())


def _history(files: int, commits: int) -> Iterator[str]:
    for commit in range(commits):
        yield "commit refs/heads/main\ncommitter Owner <owner@example.com> 1700000000 +0000\ndata 0\n"
        for file in range(1 if commit else files):
            yield f"M 100644 inline folder{file // 100}/file{file}\ndata <<END\n{file} {commit}\nEND\n"


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
