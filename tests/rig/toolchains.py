"""The real test runners of other languages, installed on first use, and made to work in a test's empty home."""

import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from tests.rig.programs import OWN_ENVIRONMENT, Unavailable, run_installer

CACHE = Path(os.environ.get("TOOLCHAIN_CACHE") or Path(tempfile.gettempdir(), "perpetuum-toolchains"))
NPM_PINS = {"vitest": "4.1.12", "jest": "30.5.2", "mocha": "12.0.3", "pnpm": "10.34.10"}
NPM_PINS |= {"@commitlint/cli": "19.8.1", "@commitlint/config-conventional": "19.8.1"}
NPM_PINS |= {"ajv": "8.17.1"}
GITHUB_API = "@octokit/openapi@24.0.0"
CONDA_PINS = {"go": "go-nocgo=1.26.3", "cargo-nextest": "cargo-nextest=0.9.132", "ctest": "cmake", "mvn": "maven"}
"""For a program that the machine does not have."""
SETTINGS = {
    "go": {
        "GOCACHE": str(CACHE / "go-build"),
        "GOPATH": str(CACHE / "go-path"),
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CGO_ENABLED": "0",
    },
    "cargo": {"CARGO_HOME": str(CACHE / "cargo-home"), "CARGO_NET_OFFLINE": "true", "RUST_BACKTRACE": "0"},
    "node": {"npm_config_update_notifier": "false"},
}
NEEDS = {"nextest": ("cargo", "cargo-nextest"), **{name: (name, "node") for name in NPM_PINS}}


def toolchain_env(*names: str) -> dict[str, str]:
    """What to add to a test's environment. Names are programs, such as "go", "cargo", "nextest", "node" or "vitest".

    A project that imports an npm package also needs a link to `node_modules`.
    """
    needed = dict.fromkeys(each for name in names for each in NEEDS.get(name, (name,)))
    with _skipping_outside_ci():
        folders = [str(_folder_of(name)) for name in needed]
    # A folder such as /usr/bin must not come before the tests' own Python.
    path = [*(folder for folder in folders if folder not in os.get_exec_path()), *os.get_exec_path()]
    return {key: value for name in needed for key, value in SETTINGS.get(name, {}).items()} | {
        "PATH": os.pathsep.join(dict.fromkeys(path))
    }


def git_with_configured_hooks() -> Path:
    """The folder of a git that runs the hooks in its configuration."""
    with _skipping_outside_ci():
        return _from_conda("git=2.54")


def gitea_program() -> Path:
    with _skipping_outside_ci():
        return _from_conda("gitea=1.25.5") / "gitea"


def git_lfs_folder() -> Path:
    with _skipping_outside_ci():
        return _from_conda("git-lfs=3.7.1")


def temporal_program() -> Path:
    with _skipping_outside_ci():
        return _from_conda("temporalio-cli=1.7.0") / "temporal"


def github_description() -> bytes:
    """GitHub's published OpenAPI description. The whole package would unpack to 400 MB."""
    folder = CACHE / GITHUB_API.replace("@", "-").replace("/", "-").lstrip("-")
    with _skipping_outside_ci():
        _install(folder, "sh", "-c", f'mkdir "$0" && npm pack {GITHUB_API} --pack-destination "$0"')
    with FileLock(f"{folder}.lock"):
        if not (file := folder / "description.json").exists():
            with tarfile.open(next(folder.glob("*.tgz")), "r|gz") as package:
                wanted = next(each for each in package if each.name == "package/generated/api.github.com.json")
                (folder / "part").write_bytes(package.extractfile(wanted).read())
            (folder / "part").rename(file)
    return file.read_bytes()


def node_modules(*names: str) -> Path:
    """A folder with these npm packages, for a project to link as its own `node_modules`."""
    with _skipping_outside_ci():
        return _npm_packages(*sorted(names))


@contextmanager
def _skipping_outside_ci() -> Iterator[None]:
    try:
        yield
    except Unavailable as reason:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(reason))


@cache
def _folder_of(name: str) -> Path:
    if name in NPM_PINS:
        return _npm_packages(name) / ".bin"
    if name == "cargo" and _which("rustup"):  # Its stand-ins look for the real programs in the home.
        return Path(_run("rustup", "which", "cargo")).parent
    if found := _which(name):
        return Path(found).parent
    return _from_conda(CONDA_PINS.get(name) or {"cargo": "rust", "node": "nodejs"}.get(name, name))


def _from_conda(package: str) -> Path:
    folder = CACHE / package.replace("=", "-")
    _install(folder, "micromamba", "create", "--yes", "--override-channels", "-c", "conda-forge", package, "--prefix")
    return folder / "bin"


@cache
def _npm_packages(*names: str) -> Path:
    packages = [f"{name}@{NPM_PINS[name]}" for name in names]
    folder = CACHE / "-".join(packages).replace("@", "-").replace("/", "-").lstrip("-")
    _install(folder, "npm", "install", "--no-audit", "--no-fund", *packages, "--prefix")
    return folder / "node_modules"


def _install(folder: Path, *command: str) -> None:
    """The mark is written last, so an install that was cut short starts again."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _run(*command, str(folder))
            (folder / "installed").touch()


def _which(program: str) -> str | None:
    return shutil.which(program, path=OWN_ENVIRONMENT["PATH"])


def _run(*command: str) -> str:
    if not _which(command[0]):
        raise Unavailable(f"{command[0]} is not installed, which is needed for: {' '.join(command)}")
    done = run_installer(command)
    if done.returncode:
        raise Unavailable(f"{' '.join(command)} failed: {done.stderr[-500:]}")
    return done.stdout.strip()
