"""The rig's fixtures. A test folder gets them with `from tests.rig.fixtures import *` in its conftest.py."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from perpetuum.execution.sandbox.probe import sandbox_problem
from tests.rig.desk import Desk
from tests.rig.model import Model
from tests.rig.network import loopback_only
from tests.rig.programs import HOSTS, Unavailable, gemini, opencode, srt
from tests.rig.terminal import open_terminal

__all__ = [
    "at_desk",
    "desk",
    "gemini_command",
    "host",
    "make_desk",
    "model",
    "opencode_desk",
    "opencode_program",
    "pytest_configure",
    "pytest_itemcollected",
    "srt_folder",
    "terminal",
]


def pytest_configure(config):
    config.addinivalue_line("markers", "hosts: runs the real Claude Code or Codex against a scripted model")


def pytest_itemcollected(item):
    if "make_desk" in getattr(item, "fixturenames", ()):
        item.add_marker("hosts")


@contextmanager
def _skipping_if_unavailable():
    try:
        yield
    except Unavailable as reason:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(f"CI has to run the real hosts, but {reason}")
        pytest.skip(str(reason))


def mainly_on(host):
    """For a test of code that both hosts share: the other host's turn comes only with --all."""
    long = pytest.mark.long
    return pytest.mark.parametrize("host", [each if each == host else pytest.param(each, marks=long) for each in HOSTS])


@pytest.fixture(params=HOSTS)
def host(request):
    """Runs the test once for each host."""
    return request.param


@pytest.fixture(scope="session")
def srt_folder():
    """For PATH, where the sandbox can start. It is installed before a test loses the network."""
    with _skipping_if_unavailable(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(srt()), prepend=os.pathsep)
        if problem := sandbox_problem():
            raise Unavailable(problem)
    return srt()


@pytest.fixture
def model():
    """The scripted model; set its `policy`. From here on the test has only loopback, where the system allows."""
    with _skipping_if_unavailable(), loopback_only(), Model() as scripted:
        yield scripted


@pytest.fixture
def make_desk(model):
    """`make_desk(**options)` is a `Desk` that is cleared away after the test."""
    with ExitStack() as desks:
        yield lambda **options: desks.enter_context(Desk(model, **options))


@pytest.fixture
def desk(make_desk):
    return make_desk()


@pytest.fixture(scope="session")
def opencode_program():
    with _skipping_if_unavailable():
        return opencode()


@pytest.fixture(scope="session")
def gemini_command():
    with _skipping_if_unavailable():
        return gemini()


@pytest.fixture
def opencode_desk(opencode_program, desk):
    desk.add_opencode()
    return desk


@pytest.fixture
def terminal(desk):
    """`terminal(host, *flags)` opens that host's interactive program at the desk."""
    with ExitStack() as terminals:

        def open_one(host, *flags, **options):
            with _skipping_if_unavailable():
                return terminals.enter_context(open_terminal(host, desk, *flags, **options))

        yield open_one


@pytest.fixture
def at_desk(desk, monkeypatch):
    """The desk, with the test's own environment replaced by the desk's: for code that starts a host in-process."""
    for name in set(os.environ) - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in desk.env.items():
        monkeypatch.setenv(name, value)
    return desk
