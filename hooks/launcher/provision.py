"""Everything that the launcher writes to the user's cache. Each piece appears whole or not at all."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PYTHONS = ("python3", "python3.13", "python3.12", "python3.11", "python3.14", "python")
STEP_SECONDS = 900


def build(environment: str, requirements: str) -> bool:
    """Build the private environment. False if another process built it while we waited."""
    folder = Path(environment)
    python, ready = folder / "bin" / "python", folder / "perpetuum-ready"
    with locked(folder) as lock:
        if ready.exists() and python.exists():
            return False
        uv = shutil.which("uv")
        base = suitable_python(uv)
        print(f"perpetuum is building its Python environment in {folder}. This happens once.", file=sys.stderr)
        ready.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        if uv:
            step([uv, "venv", "--no-project", "--python", base, environment], lock)
        else:
            step([base, "-I", "-m", "venv", "--without-pip", environment], lock)
        install(python, ["-r", str(Path(requirements, "base.txt"))], lock)
        ready.touch()
        return True


def add_extra(environment: str, requirements: str, extra: str) -> Path:
    """Install an extra in a folder of its own, so that no file changes under a running loop."""
    target = Path(environment, "extras", extra)
    ready = Path(sysconfig.get_path("purelib"), f"perpetuum-{extra}.pth")
    with locked(Path(environment)) as lock:
        if not ready.exists():
            print(f"perpetuum is installing its '{extra}' extra. This happens once.", file=sys.stderr)
            shutil.rmtree(target, ignore_errors=True)
            pins = Path(requirements, f"{extra}.txt")
            install(Path(sys.executable), ["--target", str(target), "-r", str(pins)], lock)
            draft = ready.with_suffix(".draft")
            draft.write_text(os.path.relpath(target, ready.parent) + "\n")
            draft.replace(ready)
    return target


def copy(folders: list[str], destination: str, environment: str) -> None:
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=Path(destination).parent) as scratch:
        draft = Path(scratch, "draft")
        for folder in map(Path, folders):
            shutil.copytree(folder, draft / folder.name, ignore=shutil.ignore_patterns("__pycache__"))
        # A read-only plugin must not make a read-only copy: the bytecode goes there.
        for folder in draft.glob("**/"):
            folder.chmod(0o700)
        (draft / "environment").write_bytes(os.fsencode(environment) + b"\n")
        try:
            draft.rename(destination)
        except OSError:
            if not Path(destination).exists():
                raise


def point(link: str, target: str) -> None:
    draft = Path(f"{link}.{os.urandom(4).hex()}")
    draft.symlink_to(target)
    draft.replace(link)


@contextmanager
def locked(environment: Path) -> Iterator[int]:
    environment.parent.mkdir(parents=True, exist_ok=True)
    with environment.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def suitable_python(uv: str | None) -> str:
    probe = f"import sys{'' if uv else ', ensurepip'}; assert sys.version_info >= (3, 11); print(sys.executable)"
    commands = [[python, "-I", "-c", probe] for python in (sys.executable, *PYTHONS)]
    if uv:
        commands.append([uv, "python", "find", "--no-project", ">=3.11"])
    for command in commands:
        with suppress(OSError, subprocess.SubprocessError):
            found = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60)
            # Not the link: an upgrade points that at another Python, which would not find our libraries.
            return os.path.realpath(os.fsdecode(found.strip()))
    raise OSError(
        "It needs Python 3.11 or newer with the venv module, and found none on PATH. "
        "Install it (apt install python3-venv, brew install python, or uv python install) and try again."
    )


def install(python: Path, arguments: list[str], lock: int) -> None:
    if uv := shutil.which("uv"):
        step([uv, "pip", "install", "--python", str(python), "--compile-bytecode", "--no-deps", *arguments], lock)
    else:
        step([str(python), "-I", "-m", "ensurepip"], lock)
        step([str(python), "-I", "-m", "pip", "install", "--no-input", "--no-user", "--no-deps", *arguments], lock)


def step(command: list[str], lock: int) -> None:
    """The child shares the lock, so if we are killed the next build waits for it. It runs outside any project."""
    try:
        subprocess.run(
            command,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[lock],
            timeout=STEP_SECONDS,
            check=True,
        )
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        output = (error.output or b"").decode(errors="replace").strip()[-1000:]
        raise OSError(
            f"Installing its dependencies failed:\n{output}\nCheck the connection to your package index and try "
            "again, or set PERPETUUM_PYTHON to an interpreter that has them."
        ) from error
