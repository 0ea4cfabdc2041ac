import time
from datetime import UTC, datetime

import pytest

from perpetuum.hosts.claude.transcript import outage_of
from perpetuum.hosts.outages import classify

NOW = datetime(2026, 7, 20, 12, tzinfo=UTC)


def utc(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.fixture(autouse=True)
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("code", [None, "rate_limit", "usage_limit_exceeded"])
@pytest.mark.parametrize(
    ("message", "resets"),
    [
        ("You've hit your session limit · resets 2:50am (Asia/Muscat)", "2026-07-20 22:50"),
        ("5-hour limit reached ∙ resets 2am", "2026-07-21 06:00"),
        ("You've hit your weekly limit · resets Aug 3, 7am (Europe/Zurich)", "2026-08-03 05:00"),
        ("You've hit your weekly limit · resets Sep 15 at 7pm", "2026-09-15 23:00"),
        ("You’ve hit your usage limit. Upgrade, or try again in 5 days 22 hours 11 minutes.", "2026-07-26 10:11"),
        ("You’ve hit your usage limit. Upgrade, or try again at Jul 23rd, 2026 4:15 AM.", "2026-07-23 08:15"),
        ("You’ve hit your usage limit. Try again at 11:46 AM.", "2026-07-20 15:46"),
        ("You’ve hit your usage limit. Try again at 7:59 AM.", "2026-07-20 11:59"),
        ("You've hit your limit · resets 12am (UTC)", "2026-07-21 00:00"),
        ("You've hit your weekly limit · resets Dec 1 at 7pm", "2026-12-02 00:00"),
        ("You've hit your weekly limit · resets Jan 2, 7am (UTC)", "2027-01-02 07:00"),
        ("You’ve hit your usage limit. Try again later.", None),
        ("You've hit your limit · resets 2am (Nowhere/Else)", None),
        ("You've hit your limit · resets Feb 31, 2am", None),
        ("You've hit your usage limit. Try again in 99999999999 days.", None),
    ],
)
def test_a_usage_limit_and_its_reset(message, resets, code):
    outage = classify(message, NOW, code)
    assert (outage.kind, outage.message, outage.resets_at) == ("usage_limit", message, utc(resets))


@pytest.mark.parametrize("zone", ["", " (America/New_York)"])
def test_a_reset_after_the_clocks_change(zone):
    outage = classify(f"5-hour limit reached ∙ resets 4am{zone}", utc("2026-11-01 03:00"))
    assert outage.resets_at == utc("2026-11-01 09:00")


@pytest.mark.parametrize(
    ("message", "code", "kind"),
    [
        ("You've hit your monthly spend limit.", None, "spend_limit"),
        ("You've hit your monthly spend limit.", "billing_error", "spend_limit"),
        ("Server is temporarily limiting requests (not your usage limit)", "rate_limit", "overload"),
        ("Selected model is at capacity", None, "overload"),
        ("We're currently experiencing high demand, which may cause temporary errors.", None, "overload"),
        ("exceeded retry limit, last status: 429 Too Many Requests", None, "overload"),
        ("API Error: 500 Internal server error", None, "overload"),
        ("", "server_error", "overload"),
        ("API Error: Unable to connect to API (ConnectionRefused)", "server_error", "network"),
        ("stream disconnected before completion", None, "network"),
        ("unexpected status 401 Unauthorized", "http_connection_failed", "auth"),
        ("Not logged in · Please run /login", None, "auth"),
        ("Anything at all", "authentication_failed", "auth"),
        ("Quota exceeded. Check your plan and billing details.", "usage_limit_exceeded", "billing"),
        ("Credit balance is too low", None, "billing"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus: https://x", "usage_limit_exceeded", "billing"),
        ("You’ve hit your usage limit. Upgrade to Plus to continue using Codex.", None, "usage_limit"),
        ("API Error: Stream idle timeout - partial response received", "unknown", "network"),
        ("API Error: Response stalled mid-stream. The response above may be incomplete.", "unknown", "network"),
        ("API Error: The response stopped arriving. The response above may be incomplete.", "unknown", "network"),
        ("The plugin is not installed", "unknown", "crash"),
        ("Prompt is too long", "invalid_request", "context"),
        ("Codex ran out of room in the model's context window.", None, "context"),
        ("Something new in line 401", "unknown", "crash"),
    ],
)
def test_other_classes(message, code, kind):
    assert classify(message, NOW, code).kind == kind


@pytest.mark.parametrize("status", ["allowed", "allowed_warning"])
def test_refused_overage_is_no_limit(status):
    window = {"status": status, "overageStatus": "rejected", "resetsAt": 1_900_000_000}
    outage = outage_of("Request rejected", NOW, "rate_limit", window)
    assert (outage.kind, outage.resets_at) == ("overload", None)
