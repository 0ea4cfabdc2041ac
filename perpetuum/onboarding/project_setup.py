"""Writes a first perpetuum.toml from what the project's files show. It only reads them, and runs none of them."""

import json
import os
import re
import shlex
from pathlib import Path

from perpetuum.core.contract import SETTINGS_FILE
from perpetuum.core.errors import Refused
from perpetuum.core.prompts import render
from perpetuum.core.text import one_line, printable
from perpetuum.execution.sandbox.probe import sandbox_problem
from perpetuum.onboarding.commit_habits import hooks_text, reason_to_sign_off
from perpetuum.onboarding.registries import registry_hosts
from perpetuum.onboarding.stacks import compiled, javascript, make, python
from perpetuum.onboarding.stacks.base import Suggestions
from perpetuum.system.files import listing, readable
from perpetuum.system.installation import templates_dir

STACKS = (python, javascript, compiled, make)
MANIFESTS = ("pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml")
_GUARDED = [
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".pre-commit-config.yaml",
    ".husky/",
    "commitlint.config.*",
    ".commitlintrc*",
    "pytest.ini",
    "tox.ini",
    "mypy.ini",
    ".mypy.ini",
    "ruff.toml",
    ".ruff.toml",
    "conftest.py",
    "jest.config.*",
    "vitest.config.*",
    "eslint.config.*",
    ".eslintrc*",
    "tsconfig.json",
    "clippy.toml",
    ".golangci.*",
]
_LOCAL_SETTINGS = (".env", ".env.local", ".env.test*", ".env.dev*", ".npmrc", ".yarnrc.yml", "go.work", "go.work.sum")


def package_around(root: Path, here: Path) -> Path:
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
    return next((folder for folder in folders if any((folder / name).is_file() for name in MANIFESTS)), root)


def suggestions_for(root: Path, package: str | None) -> Suggestions:
    found = Suggestions(root, root / (package or ""), hooks_text(root, "pre-commit"))
    for stack in STACKS:
        stack.suggest(found)
    return found


def write_settings(root: Path, package: str | None = None, typed_in: Path | None = None) -> str:
    """Returns what to tell the owner."""
    found = suggestions_for(root, package)
    values = {
        "check": list(found.checks),
        "setup": [" && ".join(found.installs)] if found.installs else [],
        "copy": _to_copy(found),
        "protect": [f"/{pattern}" for pattern in _GUARDED if found.has(pattern.rstrip("/"))],
        "signoff": ["true"] if (signing := reason_to_sign_off(root)) else [],
    }
    no_sandbox = sandbox_problem()
    text = _file_text(found, values, signing, no_sandbox)
    listed = "".join(f"\n  {key:<9}{each}" for key in values for each in values[key])
    listed += "".join(f"\n  {'note':<9}{note}" for note in found.left_out)
    name = Path(package or "", SETTINGS_FILE)
    try:
        with (root / name).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        suggested = f" For comparison, setup would suggest:{listed}" if listed else ""
        return printable(f"{name} exists already, and was left as it is.{suggested}")
    except OSError as error:
        raise Refused(f"{root / name} cannot be written ({error.strerror}).") from error
    folder = package or os.path.relpath(root, typed_in or root)
    where = "" if (typed_in or root) == found.folder else f" --dir {shlex.quote(folder)}"
    sandbox = f"It cannot start here yet. {no_sandbox}" if no_sandbox else "It works here: see the end of the file."
    lines = [
        f"Wrote {name}. Nothing was run or committed.{listed}",
        f"--sandbox confines the agent and the checks. {sandbox}",
        f'{_advice(found)} Then: perpetuum run "TASK"{where}',
    ]
    return printable("\n".join(lines))


def _to_copy(found: Suggestions) -> list[str]:
    """Files that the checks may need, and that a new checkout would lack."""
    files = [file for pattern in _LOCAL_SETTINGS for file in sorted(found.folder.glob(pattern))] + found.locks
    names = (readable(file.name) for file in files if file.parent == found.folder and file.is_file())
    return [f"/{name}" for name in names if found.is_ignored(name)]


def _file_text(found: Suggestions, values: dict[str, list[str]], signing: str | None, no_sandbox: str | None) -> str:
    def in_toml(text: str) -> str:
        return json.dumps(printable(text), ensure_ascii=False)

    template = (templates_dir() / "owner" / SETTINGS_FILE).read_text(encoding="utf-8")
    text = render(
        {"settings": template},
        "settings",
        **{key: [*map(in_toml, each)] for key, each in values.items()},
        reasons=[*found.checks.values()],
        setup_reason=one_line(", ".join(found.installs.values())),
        left_out=found.left_out,
        signing=signing,
        no_sandbox=one_line(no_sandbox or "", 400),
        hosts=[*map(in_toml, registry_hosts(found))],
    )
    return text + "\n"


def _advice(found: Suggestions) -> str:
    if found.checks:
        return "Read it first: checks run as you."
    manifests = (file for depth in ("*", "*/*") for name in MANIFESTS for file in found.folder.glob(f"{depth}/{name}"))
    packages = {file.parent.relative_to(found.root).as_posix() for file in manifests}
    own = listing(each for each in packages if not re.search(r"(?:^|/)(?:\.|node_modules|vendor)", each))
    return "No check was found, so add one under `check`" + (f", or give setup a --dir: {own}." if own else ".")
