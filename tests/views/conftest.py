import os
import shutil
import time

import pytest

from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import project  # noqa: F401
from tests.views.stories import NOTIFY, Story


@pytest.fixture(autouse=True)
def own_machine(tmp_path, monkeypatch):
    """No loop, git setting, colour setting or time zone of the machine that runs the tests."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home" / "state"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def story(tmp_path):
    return lambda name="parser", **settings: Story(tmp_path / "project", name, **settings)


@pytest.fixture
def night(story):
    return story(metric="python bench.py", minimize=True, notify=(NOTIFY,)).messy()


@pytest.fixture
def browser():
    """The system's Chromium. Playwright keeps an event loop running, so it lasts for one test only."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched
