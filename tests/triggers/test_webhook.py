import hmac
import os
import socket
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from perpetuum.core.contract import Settings
from perpetuum.core.errors import Refused
from perpetuum.triggers import deliveries, secret
from perpetuum.triggers.table import open_triggers, validate
from perpetuum.triggers.webhook import BODY_BYTES


@pytest.fixture
def loop(make_loop, monkeypatch):
    monkeypatch.setenv(secret.VARIABLE, "hush")
    with socket.create_server(("127.0.0.1", 0)) as free:
        return make_loop(webhook=free.getsockname()[1])


@pytest.fixture
def trigger(loop):
    with open_triggers(loop, lambda: False) as (opened,):
        yield opened


def post(loop, body, delivery="", key=b"hush", chunked=False, **headers):
    signature = {"X-Hub-Signature-256": "sha256=" + hmac.new(key, body, "sha256").hexdigest()} if key else {}
    headers = {"X-GitHub-Delivery": delivery, "X-GitHub-Event": "issues"} | signature | headers
    with closing(HTTPConnection("127.0.0.1", loop.settings.webhook, timeout=20)) as connection:
        connection.request("POST", "/any/path", iter([body]) if chunked else body, headers)
        return connection.getresponse().status


def drain(trigger, mark=None):
    bodies = []
    while firing := trigger.due(mark, None):
        assert trigger.has_news(mark) and trigger.due(mark, None) == firing
        mark = firing.mark
        bodies.append(firing.payload.removeprefix("X-GitHub-Event: issues\n\n"))
    assert not trigger.has_news(mark)
    return bodies


def test_signed_events_fire_in_order_and_repeats_are_dropped(loop, trigger):
    assert drain(trigger) == []
    assert [post(loop, b"a", "1"), post(loop, b"a", "1"), post(loop, b"\xff"), post(loop, b"c")] == [202, 200, 202, 202]
    assert trigger.due(None, None).payload == "X-GitHub-Event: issues\n\na"
    assert drain(trigger) == ["a", "\ufffd", "c"]
    assert post(loop, b"a", "1") == 200


def test_githubs_form_encoding_reaches_the_brief_as_json(loop, trigger):
    form, event = {"Content-Type": "application/x-www-form-urlencoded"}, '{"title": "C++ & café, 100%41"}'
    post(loop, urlencode({"payload": event}).encode(), **form)
    post(loop, event.encode(), **form)  # As `curl -d` sends it.
    assert drain(trigger) == [event, event]


def test_a_bad_signature_gets_401_and_does_not_use_up_the_delivery(loop, trigger):
    odd = {"X-Hub-Signature-256": "sha256=é"}
    assert [post(loop, b"a", "1", key=None), post(loop, b"a", "1", key=b"x"), post(loop, b"a", "1", **odd)] == [401] * 3
    assert post(loop, b"b", "1") == 202 and drain(trigger) == ["b"]


def test_limits_are_answered_at_once(loop, trigger, monkeypatch):
    assert post(loop, b"", **{"Content-Length": str(BODY_BYTES + 1)}) == 413
    assert post(loop, b"x" * (BODY_BYTES + 1), chunked=True) == 413
    monkeypatch.setattr(deliveries, "MOST_WAITING", 2)
    assert [post(loop, b"x" * BODY_BYTES, each) for each in "1231"] == [202, 202, 429, 200]
    assert len(drain(trigger)) == 2 and post(loop, b"c", "3") == 202


def test_handled_events_do_not_pile_up(loop, trigger, monkeypatch):
    monkeypatch.setattr(deliveries, "IDS_REMEMBERED", 3)
    mark = None
    for number in range(20):
        assert post(loop, b"x" * 100_000, str(number)) == 202
        mark = trigger.due(mark, None).mark
    assert (loop.folder / "webhook.sqlite").stat().st_size < 400_000
    assert [post(loop, b"x", "18"), post(loop, b"x", "0")] == [200, 202]


def test_events_outlive_a_kill(loop):
    script = """
import pathlib, sys
from perpetuum.store.loop import Loop, Place
from perpetuum.triggers.table import open_triggers
with open_triggers(Loop(Place.around(pathlib.Path(sys.argv[1])), "night", None), bool):
    print(flush=True)
    input()
"""
    command = [sys.executable, "-c", script, loop.place.root]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        assert [post(loop, b"a", "1"), post(loop, b"b", "2")] == [202, 202]
        server.kill()
    with open_triggers(loop, bool) as (trigger,):
        assert post(loop, b"a", "1") == 200 and drain(trigger) == ["a", "b"]
    validate(loop.settings)


def test_only_a_detached_runner_is_handed_the_secret(trigger):
    assert secret.VARIABLE not in os.environ and secret.for_detached_runner() == {secret.VARIABLE: "hush"}


def test_it_does_not_start_without_a_secret():
    with pytest.raises(Refused, match=secret.VARIABLE):
        validate(Settings(webhook=8080))


def test_it_does_not_start_without_a_free_port(loop, trigger):
    with pytest.raises(Refused, match="already in use"):
        validate(loop.settings)
    with pytest.raises(Refused, match="not a port"):
        validate(Settings(webhook=70000))
