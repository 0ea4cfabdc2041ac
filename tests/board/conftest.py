"""One server and one browser for each file. A test's loops are on that board only while the test lasts."""

import os
import shutil
import subprocess

import pytest

from tests.board.machine import WIDTHS, Machine, serving
from tests.rig.fixtures import *  # noqa: F403
from tests.rig.project import project  # noqa: F401


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board-home")
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    return folder


@pytest.fixture
def machine(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    with subprocess.Popen(["sleep", "600"]) as runner:
        yield Machine(tmp_path, home, runner.pid)
        runner.kill()
    shutil.rmtree(home / "state", ignore_errors=True)


@pytest.fixture(scope="module")
def server(home):
    """Its start folder is deleted at once, and is another project's as far as its environment goes."""
    (start := home / "start").mkdir()
    with serving(home, cwd=start, VIRTUAL_ENV=str(start / ".venv"), GIT_DIR=str(start / ".git")) as served:
        start.rmdir()
        yield served


@pytest.fixture(scope="module")
def chromium():
    """Playwright keeps an event loop running, so no test in a file that uses this can start its own."""
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as launched:
        yield launched


@pytest.fixture
def visit(chromium, server):
    """`visit(story)` opens that loop's page, and `visit()` the front page. No script may fail or be blocked."""
    pages, faults = [], []

    def open_one(story=None, width="desktop", *, at=None, **options):
        page = chromium.new_page(viewport=WIDTHS[width], has_touch=width == "phone", **options)
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        pages.append(page)
        page.goto(at or (server.page_of(story) if story else server.front()))
        return page

    yield open_one
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture(params=WIDTHS)
def width(request):
    return request.param
