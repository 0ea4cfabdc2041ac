"""Writes a first perpetuum.toml from what the project's files show. It only reads them, and runs nothing."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from perpetuum.core.contract import SETTINGS_FILE
from perpetuum.core.errors import Refused
from perpetuum.system.files import read_tail
from perpetuum.system.installation import templates_dir

READ_BYTES = 1_000_000
_PACKAGE_MANAGERS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_RUNNERS = {
    "uv.lock": "uv run ",
    "poetry.lock": "poetry run ",
    "pdm.lock": "pdm run ",
    ".venv/bin": ".venv/bin/",
}
_GUARDED = [
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".pre-commit-config.yaml",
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


@dataclass
class Suggestions:
    root: Path
    checks: dict[str, str] = field(default_factory=dict)
    """Each command, and what speaks for it."""

    def has(self, *patterns: str) -> str | None:
        return next((pattern for pattern in patterns if any(self.root.glob(pattern))), None)

    def text(self, name: str) -> str:
        path = self.root / name
        try:
            return read_tail(path, READ_BYTES).removeprefix("\ufeff") if path.is_file() else ""
        except OSError as error:
            raise Refused(f"{path} cannot be read ({error.strerror}). Check its permissions.") from error


def write_settings(root: Path) -> str:
    found = Suggestions(root)
    for look in (_python, _javascript, _rust, _go, _make):
        look(found)
    checks = [f"    {json.dumps(command)},  # {reason}\n" for command, reason in found.checks.items()]
    guarded = [pattern for pattern in _GUARDED if found.has(pattern.rstrip("/"))]
    protect = [f"    {json.dumps('/' + pattern)},\n" for pattern in guarded]
    template = (templates_dir() / "owner" / SETTINGS_FILE).read_text(encoding="utf-8")
    text = template.replace("    # CHECKS\n", "".join(checks) or '    # "./run-tests.sh",\n')
    text = text.replace("    # PROTECTED\n", "".join(protect) or '    # "/tests/",\n')
    listed = "".join(f"\n  check    {command}" for command in found.checks)
    listed += "".join(f"\n  protect  /{pattern}" for pattern in guarded)
    try:
        with (root / SETTINGS_FILE).open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        suggested = f" For comparison, setup would suggest:{listed}" if listed else ""
        return f"{SETTINGS_FILE} exists already, and was left as it is.{suggested}"
    except OSError as error:
        raise Refused(f"{root / SETTINGS_FILE} cannot be written ({error.strerror}).") from error
    advice = "Read it first: checks run as you." if checks else "No check was found, so add one under `check`."
    return f'Wrote {SETTINGS_FILE}. Nothing was run or committed.{listed}\n{advice} Then: perpetuum run "TASK"'


def _python(found: Suggestions) -> None:
    config = "".join(found.text(name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    runner = next((prefix for name, prefix in _PYTHON_RUNNERS.items() if found.has(name)), "")
    tests = found.has("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py")
    if found.has("manage.py") and "pytest" not in config and not found.has("pytest.ini", "conftest.py"):
        found.checks[f"{runner}python3 manage.py test"] = "from manage.py"
    elif tests or "pytest" in config:
        command = f"{runner}pytest" if runner else "python3 -m pytest"
        found.checks[command] = f"from {tests}" if tests else "pytest is configured"
    if "[tool.ruff" in config or found.has("ruff.toml", ".ruff.toml"):
        found.checks[f"{runner}ruff check ."] = "ruff is configured"
    if re.search(r"\[(tool\.)?mypy", config) or found.has("mypy.ini", ".mypy.ini"):
        names_files = re.search(r"(?m)^files\s*=", config + found.text("mypy.ini"))
        found.checks[f"{runner}mypy{'' if names_files else ' .'}"] = "mypy is configured"


def _javascript(found: Suggestions) -> None:
    try:
        package = json.loads(found.text("package.json") or "{}")
    except ValueError as error:
        raise Refused(f"package.json is not valid JSON ({error}). Fix it, and run setup again.") from error
    scripts = package.get("scripts") if isinstance(package, dict) else None
    manager = next((name for lock, name in _PACKAGE_MANAGERS.items() if found.has(lock)), "npm")
    for name in ("test", "lint", "typecheck", "type-check"):
        script = str(scripts.get(name) or "") if isinstance(scripts, dict) else ""
        # A check has to end by itself, and to leave the files alone.
        if script and not re.search(r"no test specified|--watch(All)?(?![=\w])|--fix\b|--write\b", script):
            command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
            watches = re.search(r"react-scripts test|vitest(?! run)", script)
            found.checks[f"CI=1 {command}" if watches else command] = "from package.json"


def _rust(found: Suggestions) -> None:
    if manifest := found.text("Cargo.toml"):
        found.checks["cargo test" + (" --workspace" if "[workspace" in manifest else "")] = "from Cargo.toml"


def _go(found: Suggestions) -> None:
    if found.has("go.mod"):
        found.checks |= {"go test ./...": "from go.mod", "go vet ./...": "from go.mod"}


def _make(found: Suggestions) -> None:
    """Only where nothing else was found, since its targets mostly run the same tools."""
    if not found.checks and (name := found.has("GNUmakefile", "Makefile", "makefile")):
        rules = re.findall(r"(?m)^([\w -]+):(?!:?=)", found.text(name))
        targets = {target for rule in rules for target in rule.split()}
        for target in ("test" if "test" in targets else "check", "lint"):
            if target in targets:
                found.checks[f"make {target}"] = f"from {name}"
