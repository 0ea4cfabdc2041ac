import json
import re
import tomllib

import pytest

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.onboarding.project_setup import suggestions_for, write_settings

RUFF = "[tool.pytest]\n[tool.ruff]\n"
BERRY = {"package.json": '{"scripts": {"test": "jest"}}', "yarn.lock": "#\n__metadata:"}
NEW_VENV = "(test -d .venv || python3 -m venv .venv) && .venv/bin/pip install"


@pytest.fixture(autouse=True)
def sandbox_can_start(monkeypatch):
    monkeypatch.setattr("perpetuum.onboarding.project_setup.sandbox_problem", lambda: None)
    for name in ("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "npm_config_registry", "GOPROXY"):
        monkeypatch.delenv(name, raising=False)


def suggested(project, files, package=None):
    project.commit(files)
    write_settings(project.root, package)
    return Settings(**tomllib.loads((project.root / (package or "") / "perpetuum.toml").read_text()))


def hook(project, name, script):
    (file := project.root / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def scripts(**named):
    return json.dumps({"scripts": named})


def locked(*names):
    return "".join(f'[[package]]\nname = "{name}"\n' for name in names)


@pytest.mark.parametrize(
    ("files", "checks", "protect"),
    [
        ({}, (), ()),
        ({"tests/test_a.py": "", "pytest.ini": ""}, ("python3 -m pytest",), ("/pytest.ini",)),
        ({"pyproject.toml": "[tool.pytest]\n[tool.ruff]", "uv.lock": ""}, ("uv run pytest", "uv run ruff check ."), ()),
        ({"package.json": '\ufeff{"scripts": {"test": "vitest", "lint": "eslint --fix"}}'}, ("CI=1 npm test",), ()),
        (
            {"package.json": '{"scripts": {"test": "no test specified", "lint": "x"}}', "yarn.lock": ""},
            ("yarn run lint",),
            (),
        ),
        ({"Cargo.toml": "[package]", ".github/workflows/ci.yml": ""}, ("cargo test",), ("/.github/workflows/",)),
        ({"go.mod": "module x"}, ("go test ./...", "go vet ./..."), ()),
        ({"Makefile": "X := $(shell touch ran)\nlint := 1\ntest: all\n\ttouch ran\n"}, ("make test",), ()),
    ],
)
def test_it_suggests_and_runs_nothing(project, files, checks, protect):
    for name, text in files.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).write_text(text)
    before = set(project.root.rglob("*"))
    message = write_settings(project.root)
    settings = Settings(**tomllib.loads((project.root / "perpetuum.toml").read_text()))
    assert (settings.check, settings.protect) == (checks, protect) and all(check in message for check in checks)
    assert set(project.root.rglob("*")) - before == {project.root / "perpetuum.toml"}


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        (
            {"pyproject.toml": f'{RUFF}[dependency-groups]\ntest = ["pytest-cov"]', "uv.lock": locked("pytest")},
            "uv sync --frozen --inexact --group test",
            ["uv run --group test pytest"],
        ),
        (
            {
                "pyproject.toml": f"{RUFF}fix = true\n[dependency-groups]\n"
                'dev = [{include-group = "a"}]\na = ["ruff"]',
                "uv.lock": locked("ruff"),
            },
            "uv sync --frozen --inexact",
            ["uv run --with pytest pytest", "uv run ruff check --no-fix ."],
        ),
        (
            {
                "pyproject.toml": '[tool.poetry.group.t]\noptional = true\ndependencies = {pytest = "*"}',
                "poetry.lock": locked("pytest"),
            },
            "poetry install --no-interaction --with t",
            ["poetry run pytest"],
        ),
        (
            {"requirements.txt": "attrs", "requirements-dev.txt": "\ufeffRuff==1\r\n", "pyproject.toml": RUFF},
            f"{NEW_VENV} -r requirements.txt -r requirements-dev.txt pytest",
            [".venv/bin/python -m pytest", ".venv/bin/ruff check ."],
        ),
        (
            {"pyproject.toml": f'{RUFF}[project.optional-dependencies]\nall = ["pytest"]\ntests = ["pytest>=8"]'},
            f"{NEW_VENV} -e '.[tests]'",
            [".venv/bin/python -m pytest"],
        ),
        ({"package.json": scripts(test="jest"), "package-lock.json": ""}, "npm install --no-save", ["npm test"]),
        ({"package.json": scripts(test="jest"), "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", ["pnpm test"]),
        ({"package.json": scripts(test="jest"), "yarn.lock": ""}, "yarn install --frozen-lockfile", ["yarn test"]),
        (BERRY, "yarn install --immutable", ["yarn install --immutable && yarn test"]),
        (BERRY | {".yarnrc.yml": 'nodeLinker: "node-modules"'}, "yarn install --immutable", ["yarn test"]),
        (
            {"go.work": "go 1.22\nuse (\n\t./a // one\n\t.\n)\n"},
            None,
            ["go test ./a/... ./...", "go vet ./a/... ./..."],
        ),
    ],
)
def test_the_set_up_installs_what_the_checks_use(project, files, setup, checks):
    settings = suggested(project, files | {".gitignore": ".venv/\n"})
    assert (settings.setup, list(settings.check)) == (setup, checks)


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"package.json": scripts(test="pnpm lint && vitest run", lint="prettier -c .")}, ["npm test"]),
        ({"package.json": scripts(test="jest", pretest="npm run -s lint", lint="prettier -c .")}, ["npm test"]),
        ({"package.json": scripts(test="run-s t:*", lint="eslint .", **{"t:a": "eslint src"})}, ["npm test"]),
        ({"package.json": scripts(test="xo && ava", lint="xo", typecheck="tsc")}, ["npm test", "npm run typecheck"]),
        ({"package.json": scripts(test="jest lint", lint="eslint .")}, ["npm test", "npm run lint"]),
        ({"Makefile": "test: lint\n\tprove\nlint:\n\tperlcritic\n"}, ["make test"]),
    ],
)
def test_lint_is_listed_only_if_no_other_check_runs_it(project, files, checks):
    assert list(suggested(project, files).check) == checks


@pytest.mark.parametrize("installed", [True, False])
def test_lint_is_left_to_hooks_that_are_installed(project, installed):
    project.commit(
        {
            "pyproject.toml": f"{RUFF}[tool.mypy]\n",
            ".pre-commit-config.yaml": "hooks:\n- id: ruff-check\n# - id: mypy\n",
            "package.json": json.dumps({"scripts": {"lint": "eslint ."}, "lint-staged": {"*": "eslint"}}, indent=2),
        }
    )
    if installed:
        hook(project, "pre-commit", "true pre-commit hook-impl --config=.pre-commit-config.yaml; true npx lint-staged")
    linters = {"ruff check .", "npm run lint"} if not installed else set()
    assert set(suggested(project, {"a": ""}).check) == {"python3 -m pytest", "mypy .", *linters}


@pytest.mark.parametrize("programs", [(), ("python",), ("python", "pytest")])
def test_an_environment_without_the_checks_tool_counts_as_not_installed(project, programs):
    venv = {name: "" for each in programs for name in ("venv/pyvenv.cfg", f"venv/bin/{each}")}
    project.commit({"requirements.txt": "pytest", "test_a.py": ""} | venv)
    assert suggestions_for(project.root, None).is_installed == ("pytest" in programs)


def test_ignored_settings_and_lock_files_are_copied(project):
    files = dict.fromkeys((".env", ".env.production", ".npmrc", "Cargo.lock", "Cargo.toml"), "")
    assert suggested(project, files | {".gitignore": ".env*\nCargo.lock\n"}).copy == ("/.env", "/Cargo.lock")


@pytest.mark.parametrize("sign", ["none", "history", "hook"])
def test_signing_off_follows_the_history_and_the_hooks(project, sign):
    for _ in range(3):
        project.git("commit", "--allow-empty", "-m", "Work", *["-s"] * (sign == "history"))
    if sign == "hook":
        hook(project, "commit-msg", "grep -q Signed-off-by $1 || true")
    assert suggested(project, {"a": ""}).signoff == (sign != "none")


def test_the_commented_keys_are_settings_and_the_sandbox_gets_the_registrys_hosts(project):
    lock = {
        "packages": {"a": {"resolved": "https://files.example.com/a.tgz", "funding": {"url": "https://no.example"}}}
    }
    files = {"package.json": scripts(test="jest"), "package-lock.json": json.dumps(lock)}
    assert not suggested(project, files | {".npmrc": "registry=https://me:secret@npm.example.com/\n"}).sandbox
    table = tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", (project.root / "perpetuum.toml").read_text()))
    assert {"max_time"} < set(table) <= set(Settings.model_fields)
    assert (table["sandbox"], table["allow_domain"]) == (True, ["files.example.com", "npm.example.com"])


def test_a_broken_manifest_is_named_and_nothing_is_written(project):
    with pytest.raises(Refused, match=r"pyproject\.toml is not valid TOML"):
        suggested(project, {"pyproject.toml": "[tool.pytest"})
    assert not (project.root / "perpetuum.toml").exists()


def test_a_package_gets_a_file_of_its_own_and_installs_from_the_workspace(project):
    project.commit({"pnpm-lock.yaml": "", "docs/Makefile": "", "apps/my app/src/a.js": ""})
    project.commit({f"apps/{name}/package.json": scripts(test="jest") for name in ("api", "my app")})
    top, project.root = project.root, project.root / "docs"
    assert "give setup a --dir: apps/api, apps/my app. Then: perpetuum run" in project.perpetuum("setup")
    assert project.perpetuum("setup", "--dir", "../apps/api").endswith('run "TASK" --dir apps/api\n')
    project.root = top / "apps/my app/src"
    assert "Wrote apps/my app/perpetuum.toml" in project.perpetuum("setup")
    table = tomllib.loads((top / "apps/my app/perpetuum.toml").read_text())
    assert (table["check"], table["setup"]) == (["pnpm test"], "(cd ../.. && pnpm install --frozen-lockfile)")
    assert "is none" in project.perpetuum("setup", "--dir", "nowhere", exits=2)


def test_it_overwrites_nothing(project):
    (project.root / "perpetuum.toml").write_text("mine")
    assert "left as it is" in write_settings(project.root) and (project.root / "perpetuum.toml").read_text() == "mine"
