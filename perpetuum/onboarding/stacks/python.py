"""Python: the checks, run in the environment that the project's installer makes."""

import re

from perpetuum.onboarding.stacks.base import Suggestions
from perpetuum.onboarding.stacks.python_installers import environment_for

_TESTS = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/**/test_*.py", "test*/**/*_test.py")
_IN_A_HOOK = {"ruff": r"\bruff\b(?![- ]format|-pre-commit)", "mypy": r"\bmypy\b"}


def suggest(found: Suggestions) -> None:
    config = "".join(found.text(name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    checks = _tests(found, config)
    for tool, check in _linters(found, config).items():
        if re.search(_IN_A_HOOK[tool], found.at_commit):
            found.left_out.append(f"{tool} is left to your pre-commit hook.")
        else:
            checks[check] = f"{tool} is configured"
    if not checks:
        return
    environment = environment_for(found, [check.split()[0] for check in checks if not check.startswith("python")])
    for check, reason in checks.items():
        if (tool := check.split()[0]) in environment.lacks:
            found.left_out.append(f"{tool} is configured, but is not among the project's dependencies.")
        else:
            found.checks[environment.prefix + environment.programs.get(tool, tool) + check.removeprefix(tool)] = reason


def _tests(found: Suggestions, config: str) -> dict[str, str]:
    if found.has("manage.py") and "pytest" not in config and not found.has("pytest.ini", "conftest.py"):
        return {"python3 manage.py test": "from manage.py"}
    if tests := found.has(*_TESTS):
        return {"pytest": f"from {tests}"}
    return {"pytest": "pytest is configured"} if "pytest" in config else {}


def _linters(found: Suggestions, config: str) -> dict[str, str]:
    linters = {}
    if "[tool.ruff" in config or found.has("ruff.toml", ".ruff.toml"):
        fixes = re.search(r"(?m)^fix\s*=\s*true", config + found.text("ruff.toml") + found.text(".ruff.toml"))
        linters["ruff"] = "ruff check --no-fix ." if fixes else "ruff check ."
    if re.search(r"\[(tool\.)?mypy", config) or found.has("mypy.ini", ".mypy.ini"):
        names_files = re.search(r"(?m)^(files|packages)\s*=", _mypy_section(found, config))
        linters["mypy"] = "mypy" if names_files else "mypy ."
    return linters


def _mypy_section(found: Suggestions, config: str) -> str:
    text = found.text("mypy.ini") + found.text(".mypy.ini") + config
    return "".join(re.findall(r"(?ms)^\[(?:tool\.)?mypy\](.*?)(?=^\[|\Z)", text))
