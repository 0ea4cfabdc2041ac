"""Rate limits, outages, redirects and pages."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from perpetuum.core.errors import ForgeTrouble
from perpetuum.forges import feedback
from perpetuum.forges.table import open_forge
from tests.forges.conftest import only
from tests.rig.github import serving
from tests.rig.github_description import Exchanges

START = datetime(2030, 1, 1, tzinfo=UTC)
SERVERS_TIME = START - timedelta(days=3)
EXHAUSTED = {
    "Date": format_datetime(SERVERS_TIME, usegmt=True),
    "X-RateLimit-Remaining": "0",
    "X-RateLimit-Reset": str(int(SERVERS_TIME.timestamp()) + 1800),
}
SECONDARY = (403, {}, {"message": "You have exceeded a secondary rate limit."})


class Clock:
    seconds = 0

    def now(self):
        return START + timedelta(seconds=self.seconds)

    def sleep(self, seconds, wake):
        self.seconds += seconds


@pytest.fixture
def answering(project, monkeypatch):
    """A forge that gives these answers, then empty lists; its clock; and the time of each request."""
    clock, answers, times = Clock(), [], []

    def serve(*request):
        times.append(clock.seconds)
        return answers.pop(0) if answers else (200, {}, [])

    with serving(serve) as (api, _):
        for name, value in {"GITHUB_API_URL": api, "GH_REPO": "owner/shop", "GH_TOKEN": "the-one-token"}.items():
            monkeypatch.setenv(name, value)
        yield lambda *given: answers.extend(given) or (open_forge(project.root, clock=clock), clock, times)


@pytest.mark.parametrize(("answer", "seconds"), [((429, {"Retry-After": "7"}, None), 7), (SECONDARY, 60)])
def test_a_short_limit_is_waited_out(answering, answer, seconds):
    forge, _, times = answering(answer)
    assert forge.tickets("agent") == [] and times == [0, seconds]


@pytest.mark.parametrize(
    ("answers", "seconds"),
    [([(403, EXHAUSTED, None)], 1800), ([(503, {"Retry-After": "600"}, None)], 600), ([SECONDARY] * 2, 180)],
)
def test_a_long_limit_says_when_it_ends_and_nothing_is_sent_until_then(answering, answers, seconds):
    forge, clock, times = answering(*answers)
    for _ in range(2):
        with pytest.raises(ForgeTrouble, match="rate limit") as raised:
            forge.tickets("agent")
        assert raised.value.retry_at == START + timedelta(seconds=seconds)
    clock.seconds = seconds
    assert forge.tickets("agent") == [] and times[len(answers) :] == [seconds]


def test_a_read_is_tried_again_but_a_post_is_not(answering):
    forge, _, times = answering((502, {}, None), (200, {}, []), (502, {}, None))
    assert forge.tickets("agent") == []
    with pytest.raises(ForgeTrouble) as raised:
        forge.call("POST", "/pulls", body={})
    assert raised.value.passing and len(times) == 3


def test_neither_a_redirect_nor_a_link_takes_the_token_to_another_server(answering):
    heard = []
    with serving(lambda *request: heard.append(request) or (200, {}, [])) as (other, _):
        link = {"Link": f'<{other}/issues?page=2>; rel="next"'}
        forge, _, times = answering(
            (301, {"Location": "/moved"}, None), (200, link, []), (200, {}, []), (307, {"Location": other}, None)
        )
        assert forge.tickets("agent") == [] and len(times) == 3
        with pytest.raises(ForgeTrouble, match="does not get its token"):
            forge.tickets("agent")
    assert heard == []


@only("github")
def test_an_unchanged_answer_is_asked_for_conditionally_and_pull_requests_are_no_tickets(hub, project):
    hub.issue("A ticket")
    hub.issue("A pull request", head="work", base="main")
    forge = open_forge(project.root)
    first = forge.tickets("agent")
    assert [each.title for each in first] == ["A ticket"] and forge.tickets("agent") == first
    assert ["If-None-Match" in headers for *_, headers in hub.requests] == [False, True]


@only("github")
def test_a_review_counts_unless_it_is_a_readers_withdrawn_or_followed_by_approval(hub, project):
    given = [("owner", "CHANGES_REQUESTED"), ("owner", "APPROVED"), ("stranger", "COMMENTED")]
    for user, state in [*given, ("colleague", "DISMISSED"), ("colleague", "PENDING"), ("colleague", "COMMENTED")]:
        hub.review(1, user, state, state=state)
    assert feedback.reviews(open_forge(project.root), 1, ()) == [(6, "colleague", "COMMENTED")]


def test_the_stand_in_notices_what_the_description_does_not_allow():
    exchanges, pulls = Exchanges(), "/repos/{owner}/{repo}/pulls"
    exchanges.note_request("GET", pulls, {"state": "merged", "limit": "5"}, None)
    exchanges.note_request("POST", pulls, {}, {"title": "No head or base"})
    exchanges.answer("POST", pulls, 201, {"number": "one"})
    assert len(exchanges.all_faults()) == 4
