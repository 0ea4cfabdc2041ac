import time

import pytest

from tests.views.stories import Story


@pytest.fixture(autouse=True)
def own_machine(tmp_path, monkeypatch):
    """No loop, git setting or time zone of the machine that runs the tests."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home" / "state"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def story(tmp_path):
    return lambda name="parser", **settings: Story(tmp_path / "project", name, **settings)
