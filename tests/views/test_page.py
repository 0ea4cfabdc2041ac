"""The HTML report, in Chromium."""

import re

import pytest

from tests.views.stories import CLAUDE, HOSTILE, SHOWN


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
    titles.append("Spend so far, in thousands of tokens")
    assert page.locator("figcaption b").all_inner_texts() == titles

    def widths(series):
        bars = page.locator(f".timeline .wide .serie-{series} rect").all()
        return [float(bar.get_attribute("width")) for bar in bars]

    kept, aside, waiting = widths(0), widths(1), widths(4)
    assert (len(kept), len(aside), len(waiting)) == (3, 2, 1)
    assert waiting[0] / kept[0] == pytest.approx(95 / 4, rel=0.1)
    assert "23:00" in page.locator(".timeline .wide").text_content()
    assert page.locator(".tests .serie-3 .dot").count() == 3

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
        assert page.locator("svg:visible").count() == 5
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


def heights(page, dots):
    return page.locator(f"{dots} .dot").evaluate_all("dots => dots.map(dot => dot.cy.baseVal.value)")


@pytest.mark.parametrize("minimize", [True, False])
def test_the_metric_chart_follows_what_was_kept(story, open_report, minimize):
    loop, sign = story(metric="bench", minimize=minimize), -1 if minimize else 1
    for trial in range(1, 41):
        best = loop.loop.state.worker.measured.metric
        if trial % 5 == 0 and trial < 40:
            loop.note_trial(best + sign * 10, kept=True)
        else:
            loop.note_trial(-sign * 1e9 if trial == 13 else best - sign * 3, kept=False)
    page = open_report(loop)
    kept, missed, diverged, best = (heights(page, f".metric .serie-{series}") for series in (3, 1, 2, 4))
    assert (len(kept), len(missed), len(diverged), best) == (7, 32, 1, kept[-1:])
    assert max(kept) - min(kept) > 70  # Of about 140.
    assert all(0 <= height <= 160 for height in diverged)
    assert page.locator(".metric text.marked").text_content() == f"best {900 + sign * 70}"
    assert page.locator(".metric > p").inner_text() == f"Best: {900 + sign * 70}, in iteration 35."
    assert page.locator(".metric .legend > span").all_inner_texts() == ["kept", "not kept", "off the scale"]


def test_a_diff_is_read_by_its_hunks_and_right_to_left_text_runs_that_way(story, open_report):
    hebrew, header = "תקן את הקורא (CSV)!", "-----BEGIN RSA PRIVATE KEY-----"
    loop = story(task=hebrew)
    (loop.root / "query.sql").write_text("-- comment\n")
    loop.iterate("First")
    (loop.root / "query.sql").write_text("++ i\n")
    loop.iterate(hebrew, decisions=hebrew, line=f'PEM = "{header}"\ntoken = parse_next_token2(s)')
    loop.iterate(hebrew, "set_aside", why=hebrew)
    loop.ask(hebrew)
    page = open_report(loop)
    added = [f'+PEM = "{header}"\n+token = parse_next_token2(s)', "+++ i"]
    assert page.locator("#iteration-2 .added").all_text_contents() == added
    assert page.locator("#iteration-2 .removed").all_text_contents() == ["--- comment"]
    directions = page.get_by_text(hebrew, exact=True).evaluate_all("all => all.map(e => getComputedStyle(e).direction)")
    assert len(directions) >= 8 and set(directions) == {"rtl"}


def test_a_long_loop_has_its_summary_first_and_notes_each_cut(story, open_report):
    loop = story(max_iterations=0)
    loop.iterate("Lost", "set_aside", why="It broke")
    for number in range(2, 301):
        loop.note_trial(None, kept=number % 2 == 0, decisions=f"Decision {number}")
    loop.iterate("The last", "set_aside", why="It broke too")
    page = open_report(loop, viewport={"width": 390, "height": 800})
    assert page.locator("nav a").all_inner_texts() == ["How it was verified", "Set aside", "Decisions", "Iterations"]
    assert page.locator("nav").bounding_box()["y"] < 400
    assert page.locator("#iterations").bounding_box()["y"] < 3000
    assert page.locator("#set-aside li").count() == page.locator("#decisions li").count() == 100
    assert "Left out: 51 earlier attempts" in page.locator("#set-aside").inner_text()
    assert "Left out: 50 earlier decisions" in page.locator("#decisions").inner_text()
    assert page.locator("#set-aside li code").all_inner_texts() == [loop.typed("restore 301")]
    assert loop.typed("log 1") in page.locator("#iteration-1").text_content()
    assert page.evaluate("[...document.links].filter(link => !document.getElementById(link.hash.slice(1)))") == []
    page.locator("#set-aside").get_by_role("link", name="Iteration 301").click()
    assert 0 <= page.locator("#iteration-301").bounding_box()["y"] + 1 < 800
    markdown = loop.say("report")
    assert "Left out: 50 earlier decisions." in markdown and "Left out: 51 earlier attempts." in markdown


def test_the_page_keeps_its_size_however_much_escapes_and_tags_add(story):
    loop = story(max_iterations=0)
    loop.iterate("Large", line="<&>\n" * 10_000)
    loop.repeat_last(40)
    for number in range(1, 42):
        loop.loop.evidence(str(number)).mkdir(exist_ok=True)
        (loop.loop.evidence(str(number)) / "check-1.log").write_text('"日"\n' * 9000)
    page = loop.say("report", "--html", "-")
    assert 2_500_000 < len(page.encode()) <= 3_000_000
    assert page.count('<details class="iteration"') == 41
    in_full = page.count("[the rest is left out]")
    assert in_full == page.count("[the start is left out]") == 41 - page.count("Its diff and evidence are left out")
    assert f"all but the latest {in_full}." in page


def test_very_long_entries_do_not_burst_the_page(story):
    loop = story(max_iterations=0)
    for number in range(150):
        loop.note_trial(None, kept=True, decisions=f"{number} {'<' * 10_000}")
    page = loop.say("report", "--html", "-")
    assert len(page.encode()) <= 3_000_000
    assert "Left out: 130 earlier decisions" in page


def test_it_can_be_printed(night, tmp_path):
    night.say("report", "--html", str(tmp_path / "report.html"))
    assert night.say("report", "--html", "-") == (tmp_path / "report.html").read_text()
    assert not (night.root / "-").exists()
    status, said = night.call("report", "--html", "-", session=CLAUDE)
    assert (status, night.typed("report --html -") in said) == (2, True)
