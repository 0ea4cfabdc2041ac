"""Reports of loops that really ran."""

import html
import json
import re
import subprocess
import sys

import pytest

from tests.modes.test_end_to_end import CALCULATOR, VERIFIER
from tests.rig import Say, Shell
from tests.rig.worker import Step, Worker, block

COUNTER = """
    write("n", str(len((outside / "turns.jsonl").read_text().splitlines())))
    report("IN_PROGRESS", "Count")
"""


def opened(browser, page_text):
    page = browser.new_page(offline=True)
    page.set_content(page_text)
    return page


def test_a_saved_command_finds_its_own_loop_from_any_folder(project):
    moved = project.root.rename(project.root.with_name("it's  a repo"))
    project.root = moved
    for name in ("first", "second"):
        agent = project.agent(f'write("bad", "{name}"); report("IN_PROGRESS", "Try")')
        options = ("--name", name, "--check", "test ! -f bad", "--repairs", "0", "--max-iterations", "1")
        project.perpetuum("run", "Task", *options, "--judge", "never", *agent, exits=3)
        if name == "first":
            saved = (moved / ".perpetuum/first/report.md").read_text()
            page = project.perpetuum("report", "--html", "-")
    commands = {
        re.search(r"`(cd .* restore 1[^`]*)`", saved)[1],
        *re.findall(r">(cd [^<]* restore 1[^<]*)<", html.unescape(page)),
    }
    assert len(commands) == 1
    env = project.env | {"PERPETUUM_PYTHON": sys.executable}
    branch = subprocess.check_output(commands.pop(), shell=True, cwd=project.outside, env=env, text=True)
    assert project.git("show", f"{branch.strip()}:bad") == "first"


def test_proven_and_failed_criteria_are_told_apart(project, browser):
    project.commit(CALCULATOR)
    project.perpetuum("run", "calc adds and subtracts", "--mode", "verify", *project.agent(VERIFIER), exits=5)
    markdown = project.perpetuum("report")
    assert re.findall(r"(?m)^- \*\*(\w+):\*\* (P\d)", markdown) == [("Failed", "P2"), ("Proven", "P1")]
    assert "**Criteria:** 1 proven, 1 failed" in markdown
    page = opened(browser, project.perpetuum("report", "--html", "-"))
    for badges in (page.locator("#criteria .badge"), page.locator(".iteration:has(.said b) .badge")):
        assert badges.all_inner_texts() == ["failed", "proven"]
        assert len(set(badges.evaluate_all("all => all.map(each => getComputedStyle(each).color)"))) == 2


def test_a_changed_metric_starts_from_its_own_baseline(project, browser):
    project.commit({"n": "0"})
    options = ("--maximize", "--judge", "never", *project.agent(COUNTER))
    project.perpetuum("run", "Count", "--metric", "cat n", "--max-iterations", "2", *options, exits=3)
    project.perpetuum("run", "--metric", "echo $(cat n)000", "--max-iterations", "3", exits=3)
    markdown = project.perpetuum("report")
    assert "`echo $(cat n)000` gives 2000 → 3000 (higher is better). Up to iteration 2" in markdown
    assert "(iteration 2, earlier metric 2)" in markdown and "(iteration 3, metric 3000)" in markdown
    assert "2000 → 3000" in project.perpetuum("status")
    page = opened(browser, project.perpetuum("report", "--html", "-"))
    assert page.locator(".metric .serie-3 .dot").count() == 1
    assert min(map(float, page.locator(".metric .axis.y text").all_text_contents())) > 1000


def drawn_values(page, kind):
    """The points of a chart's line, read off its own axis."""
    return page.locator(f".{kind} svg").evaluate("""svg => {
        const ticks = [...svg.querySelectorAll('.axis.y .guides')]
            .map(guide => [guide.querySelector('path').getBBox().y, Number(guide.querySelector('text').textContent)]);
        const [[y0, low], [y1, high]] = [ticks[0], ticks.at(-1)];
        const numbers = svg.querySelector('.serie-0 .line').getAttribute('d').match(/-?[\\d.]+/g).map(Number);
        return numbers.filter((_, at) => at % 2).map(y => low + (y - y0) / (y1 - y0) * (high - low));
    }""")


def test_the_token_and_cost_charts_show_what_a_real_host_spent(desk, host, browser):
    def step(number):
        return Step(Shell(f"touch {number}", input_tokens=20_000 * number), Say(block(summary=f"Step {number}")))

    desk.model.policy = Worker(default=step)
    allow = ("--allow", "Bash") if host == "claude" else ()
    done = desk.run(
        "perpetuum", "run", "Task", "--host", host, *allow, "--judge", "never", "--max-iterations", "2", timeout=240
    )
    assert done.returncode == 3, done.stdout + done.stderr
    status, log = (json.loads(desk.must("perpetuum", view, "--json")) for view in ("status", "log"))
    page = opened(browser, desk.must("perpetuum", "report", "--html", "-"))

    # Each turn is a command and a message, and each reply has 50 tokens.
    assert drawn_values(page, "tokens") == pytest.approx([0, 21.1, 62.2], abs=0.05)
    assert page.locator(".tokens text.marked").text_content() == "62,200 tokens"
    if host == "codex":  # It reports no cost.
        assert (status["cost_usd"], page.locator(".cost").count()) == (None, 0)
        return
    assert 0 < log[0]["cost_usd"] < log[1]["cost_usd"]
    assert drawn_values(page, "cost") == pytest.approx([0, log[0]["cost_usd"], status["cost_usd"]], abs=0.001)
    assert page.locator(".cost text.marked").text_content() == f"${status['cost_usd']:.2f}"
