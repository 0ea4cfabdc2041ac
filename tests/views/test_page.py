"""The HTML report, in Chromium."""

import re

import pytest

from tests.views.stories import HOSTILE, SHOWN


@pytest.fixture
def open_report(browser, tmp_path):
    def open_one(story, **options):
        story.say("report", "--html", str(tmp_path / "report.html"))
        page = browser.new_page(offline=True, **options)
        page.asked_for, page.complaints = [], []
        page.on("request", lambda request: page.asked_for.append(request.url))
        page.on("console", lambda message: page.complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    return open_one


def test_it_is_one_file_with_a_timeline_charts_and_each_iteration(night, open_report):
    page = open_report(night)
    assert (len(page.asked_for), page.complaints) == (1, [])
    titles = ["Timeline", "Passing tests", "Metric, lower is better", "Spend so far, in dollars"]
    assert page.locator("figcaption b").all_inner_texts() == titles

    def widths(series):
        bars = page.locator(f".timeline .wide .serie-{series} rect").all()
        return [float(bar.get_attribute("width")) for bar in bars]

    kept, aside, waiting = widths(0), widths(1), widths(4)
    assert (len(kept), len(aside), len(waiting)) == (3, 2, 1)
    assert waiting[0] / kept[0] == pytest.approx(95 / 4, rel=0.1)
    assert "23:00" in page.locator(".timeline .wide").text_content()
    assert page.locator(".tests .serie-0 .dot").count() == 8

    aside = page.locator("#iteration-3")
    assert not aside.locator(".added").is_visible()
    aside.locator("summary").first.click()
    assert aside.locator(".added").inner_text() == "+step_2 = True\n+step_3 = True"
    aside.get_by_text("check-1.log").click()
    assert aside.locator("pre.prose:visible").all_inner_texts() == ["test_empty_row now fails"]


def test_hostile_text_stays_text(story, open_report):
    loop = story(task=f"</title></style></pre>{HOSTILE}", check=(HOSTILE,)).messy()
    (loop.root / '"><img src=x onerror=window.hit=1>.txt').write_text("</span></code></pre><img src=x>")
    loop.iterate("An odd file")
    (loop.loop.evidence("8") / "<img src=x>.log").write_text("</pre><img src=x>")
    page = open_report(loop)
    assert page.locator("script, img").count() == 0
    assert page.locator(".task").inner_text() == f"</title></style></pre>{SHOWN}"
    assert page.locator("#iteration-4 .said").inner_text() == SHOWN
    assert "+</span></code></pre><img src=x>" in page.locator("#iteration-8 .diff").text_content()


def luminance(colour):
    red, green, blue = ((float(each) / 255) ** 2.2 for each in re.findall(r"[\d.]+", colour)[:3])
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def test_it_reads_well_in_light_and_dark_on_a_phone(night, open_report):
    night.iterate("x" * 190, line="y" * 900)
    for scheme in ("light", "dark"):
        page = open_report(night, color_scheme=scheme, viewport={"width": 360, "height": 740})
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator("svg:visible").count() == 4
        ground = luminance(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert (ground < 0.1) == (scheme == "dark")
        for colour in page.evaluate("[...document.querySelectorAll('body *')].map(e => getComputedStyle(e).color)"):
            darker, lighter = sorted([luminance(colour), ground])
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, colour


@pytest.mark.parametrize(
    "metrics", [[900, 900], [1e-9, 2e-9], [1e300, -1e300], [0, 5e-324], [900 + 1e-13, 900 - 1e-13]]
)
def test_any_metric_can_be_drawn(story, tmp_path, metrics):
    loop = story(metric="bench")
    for metric in metrics:
        loop.iterate("Try", metric=metric, minutes=0)
    loop.say("report", "--html", str(tmp_path / "report.html"))
    assert '<figure class="metric">' in (tmp_path / "report.html").read_text()
