"""Loops in several repositories, and a real `board --web` that shows them."""

import html
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from perpetuum.core import events as on
from perpetuum.core.assurance import DeclaredChange
from perpetuum.core.phases import Driver
from perpetuum.execution.process import started_at
from perpetuum.store.loop import Loop
from perpetuum.store.register import register
from perpetuum.system.clock import SystemClock
from perpetuum.system.installation import own_command
from perpetuum.views.watch import Watch, key_of
from tests.rig import until
from tests.views.stories import Clock, Story

WIDTHS = {"desktop": {"width": 1200, "height": 800}, "phone": {"width": 390, "height": 720}}
DIFF = "--- a/test_rows.py\n+++ b/test_rows.py\n@@ -1,2 +1,2 @@\n def test_empty():\n-    assert rows('') == [[]]\n+    assert rows('') == []\n"  # noqa: E501


@dataclass
class Machine:
    folder: Path
    home: Path
    runner: int
    """A process that stands for the runner. The test's own would make the board one of the loop's agents."""

    def loop(self, name="parser", repository="project", **settings):
        clock = Clock()
        clock.time = datetime.now(UTC) - timedelta(hours=4)
        story = Story(self.folder / repository, name, clock=clock, **settings)
        driver = Driver(kind="runner", host="claude", pid=self.runner, pid_started=started_at(self.runner))
        story.loop.record(on.Bound(driver=driver))
        register(story.place)
        return story


@dataclass
class Known:
    """In a story's place, for a loop that really ran."""

    loop: Loop


def ask_about_a_test(story):
    tree = story.loop.state.worker.position.tree
    change = DeclaredChange(tests=("test_empty",), reason="No text has no row.", diff=DIFF, before=tree, after=tree)
    story.ask("Do you approve a change to test_empty?", approval=True, change=change)


def recorded(story, kind):
    return [entry.event for entry in story.loop.entries() if isinstance(entry.event, kind)]


@dataclass
class Served:
    address: str
    pid: int

    @staticmethod
    def request(address, form=None, **headers):
        """The status, the text and the headers."""
        parts = urlsplit(address)
        if form is not None:
            own = {"Origin": f"http://{parts.netloc}", "Accept": "application/json"}
            headers = own | {"Content-Type": "application/x-www-form-urlencoded"} | headers
        connection = HTTPConnection(parts.netloc, timeout=120)
        target, body = f"{parts.path}?{parts.query}", None if form is None else urlencode(form)
        connection.request("GET" if form is None else "POST", target, body, {k: v for k, v in headers.items() if v})
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response.status, text, response.headers

    def page_of(self, story):
        address = f"{self.address}loops/{key_of(story.loop.folder)}/"
        assert until(lambda: self.request(address)[0] == 200, 60)
        return address

    def front(self):
        """It is drawn ahead of a request, so it may still show an earlier test's loops, or only part of this one's."""
        watch = Watch(Path("/"), SystemClock())
        watch.scan()
        asked = sum(len(each.view.state.open_questions) for each in watch.readings.values())

        def is_current():
            page = self.request(self.address)[1]
            return set(re.findall(r'id="row-(\w+)"', page)) == set(watch.readings) and page.count('id="ask-') == asked

        assert until(is_current, 60)
        return self.address

    def form(self, story, label, **more):
        """Its hidden fields, as the loop's page has them now."""
        page = self.request(self.page_of(story))[1]
        form = re.search(rf'(?s)<form[^>]*aria-label="{label}:.*?</form>', page)[0]
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
        return {name: html.unescape(value) for name, value in hidden} | more

    def send(self, story, form, **headers):
        return self.request(self.page_of(story), form, **headers)[:2]


@contextmanager
def serving(home, *options, cwd=None, **variables):
    env = {"HOME": str(home), "XDG_STATE_HOME": str(home / "state"), "PATH": os.environ["PATH"], **variables}
    command = [*own_command(), "board", "--web", *options]
    with subprocess.Popen(command, cwd=cwd or home, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Served(server.stdout.readline().split()[-1], server.pid)
        finally:
            server.terminate()
    assert server.returncode == 0
