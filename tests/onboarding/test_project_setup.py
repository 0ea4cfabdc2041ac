import re
import tomllib

import pytest

from perpetuum.core.contract import Settings
from perpetuum.onboarding.project_setup import write_settings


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
def test_it_suggests_and_runs_nothing(tmp_path, files, checks, protect):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    before = set(tmp_path.rglob("*"))
    message = write_settings(tmp_path)
    settings = Settings(**tomllib.loads((tmp_path / "perpetuum.toml").read_text()))
    assert (settings.check, settings.protect) == (checks, protect) and all(check in message for check in checks)
    assert set(tmp_path.rglob("*")) - before == {tmp_path / "perpetuum.toml"}


def test_the_commented_keys_are_settings(tmp_path):
    write_settings(tmp_path)
    text = re.sub(r"(?m)^# (?=\w+ = )", "", (tmp_path / "perpetuum.toml").read_text())
    assert {"max_time"} < set(tomllib.loads(text)) <= set(Settings.model_fields)


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "perpetuum.toml").write_text("mine")
    assert "left as it is" in write_settings(tmp_path) and (tmp_path / "perpetuum.toml").read_text() == "mine"
