"""What holds for every test."""

import os
import signal

import pytest

OWNERS_SETTINGS = ("XDG_", "GIT_", "CLAUDE", "CODEX_", "ANTHROPIC_", "OPENAI_", "EMAIL")
OWNERS_SETTINGS += ("GH_", "GITHUB_", "GITEA_", "FORGEJO_", "TEMPORAL_")
"""Variables that lead back to the real home, or stand in for a file in it."""
SLOW_FIXTURES = {"model", "project", "reader", "shop"}
SLOW_FOLDERS = {"benchmarks", "endurance", "recovery"}


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests that are marked long")


def pytest_configure():
    # Run from an agent's shell, a fixture that outlives a test would otherwise have only that agent's rights.
    for name in ("CLAUDE_CODE_SESSION_ID", "CODEX_SESSION_ID"):
        os.environ.pop(name, None)
    # A shell's background job ignores Ctrl-C, and so would every program that a test interrupts.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
    items.sort(key=_turn)


def _turn(item):
    """Slow tests go first, so that no worker is left with one at the end."""
    return item.path.parent.name not in SLOW_FOLDERS, SLOW_FIXTURES.isdisjoint(item.fixturenames)


@pytest.fixture(autouse=True)
def empty_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the home of whoever runs it. To download, use `tests.rig.programs.OWN_ENVIRONMENT`."""
    for name in [name for name in os.environ if name.startswith(OWNERS_SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(autouse=True)
def no_secret_of_another_test(monkeypatch):
    """A process conceals a token for as long as it lives."""
    monkeypatch.setattr("perpetuum.core.text._known_secrets", [])
