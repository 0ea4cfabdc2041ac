"""What holds for every test."""

import os

import pytest

OWNERS_SETTINGS = ("XDG_", "GIT_", "CLAUDE", "CODEX_", "ANTHROPIC_", "OPENAI_", "EMAIL")
"""Variables that lead back to the real home, or stand in for a file in it."""


@pytest.fixture(autouse=True)
def empty_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the home of whoever runs it. To download, use `tests.rig.programs.OWN_ENVIRONMENT`."""
    for name in [name for name in os.environ if name.startswith(OWNERS_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
