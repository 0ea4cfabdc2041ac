"""Each action in a real browser, at desktop and at phone width."""

import json
import os

from playwright.sync_api import expect

from perpetuum.core import events as on
from perpetuum.core.phases import EXIT_STATUS
from perpetuum.liveness import process_lives
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.clock import SystemClock
from tests.board.machine import Known, ask_about_a_test, recorded
from tests.rig import until
from tests.rig.project import PYTHON


def press(within, name):
    button = within.get_by_role("button", name=name, exact=True)
    is_phone = button.page.viewport_size["width"] < 500
    button.tap() if is_phone else button.click()
    return button.page.locator("#reply")


def card(page, name):
    return page.get_by_role("group", name=name)


def test_an_option_takes_one_tap_and_reaches_only_its_own_loop(machine, visit, width):
    other, story = machine.loop(repository="shop"), machine.loop()
    for each in (other, story):
        each.ask("Should a bare CR end a row?", options="A) yes, always B) no Recommended: A")
    story.ask("Which delimiter?")
    page = visit(width=width)
    ours = page.get_by_role("article", name="parser in project")
    expect(press(ours, "B) no")).to_contain_text("parser in project: Answered Q1.")
    card(ours, "Question Q2").get_by_label("Your answer").fill("--name shop; $(touch x) 'a' &\nsecond line")
    expect(press(ours, "Answer")).to_contain_text("Answered Q2.")
    expect(ours).to_have_count(0)
    answers = [each.answer for each in story.loop.state.questions]
    assert answers == ["B", "--name shop; $(touch x) 'a' &\nsecond line"]
    assert other.loop.state.questions[0].answer is None


def test_a_test_change_is_approved_or_refused_beside_its_diff(machine, visit, width):
    story = machine.loop()
    ask_about_a_test(story)
    ask_about_a_test(story)
    page = visit(width=width)
    expect(card(page, "Test change Q1").locator(".added")).to_have_text("+    assert rows('') == []")
    expect(press(card(page, "Test change Q1"), "Approve")).to_contain_text("Approved")
    page.get_by_role("form", name="Answer Q2").get_by_label("Your reason").fill("callers rely on it")
    expect(press(card(page, "Test change Q2"), "Refuse")).to_contain_text("goes back to the agent")
    answers = [(each.granted, each.text) for each in recorded(story, on.Answered)]
    assert answers == [(True, "yes"), (False, "no, callers rely on it")]


def test_consent_is_given_or_refused(machine, visit, width):
    story = machine.loop()
    story.ask("May the agent push?", action="git push origin main")
    story.ask("May the agent publish?", action="npm publish")
    page = visit(width=width)
    expect(press(card(page, "Consent Q1"), "Allow once")).to_contain_text("Allowed once: git push origin main")
    expect(press(card(page, "Consent Q2"), "Refuse")).to_contain_text("Declined: npm publish")
    assert [each.granted for each in story.loop.state.questions] == [True, False]


def test_a_loop_is_nudged_paused_resumed_and_cancelled(machine, visit, width):
    story = machine.loop()
    page = visit(story, width)
    page.get_by_label("Tell the agent").fill("DIRECTION prefer small commits")
    press(page, "Nudge")
    expect(page.get_by_label("Tell the agent")).to_have_value("")
    assert ["prefer small commits" in each for each in story.loop.state.directions] == [True]
    press(page, "Pause")
    expect(page.get_by_role("heading", level=1)).to_contain_text("paus")
    assert story.loop.state.pause_cause == "owner"
    press(page, "Resume")
    expect(page.get_by_role("heading", level=1)).to_contain_text("running")
    story.loop.record(on.Held(position=story.loop.state.worker.position))
    story.begin()
    page.get_by_text("Cancel…").click()
    press(page, "After this iteration")
    expect(page.get_by_text("It ends after the current iteration.")).to_be_visible()
    press(page, "Cancel now")
    expect(page.get_by_role("heading", level=1)).to_contain_text("ended: cancelled")
    assert story.loop.state.reason == "cancelled"


AGENT = """
    (outside / "environment.json").write_text(json.dumps(dict(os.environ)))
    if first_time("killed"):
        import time
        time.sleep(600)
    write("work.txt", str(os.getpid()))
    report("IN_PROGRESS", "Work")
"""


def test_a_dead_loop_starts_again_with_its_own_programs_and_no_secret(machine, project, server, visit, width):
    project.env |= {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], "PATH": f"{project.root}/bin:{os.environ['PATH']}"}
    options = ("--name", "night", "--judge", "never", "--max-iterations", "1")
    with project.running("run", "Work", *project.agent(AGENT), *options) as runner:
        assert until((project.outside / "killed").exists, 60)
        runner.kill()
    story = Known(Loop(Place.around(project.root), "night", SystemClock()))
    page = visit(width=width)
    expect(page.get_by_role("article", name="night in repo")).to_contain_text("is gone")
    expect(press(page, "Start again")).to_contain_text("It runs detached")
    assert until(lambda: story.loop.state.reason == "max_iterations", 60)

    seen = json.loads((project.outside / "environment.json").read_text())
    assert seen["PATH"] == project.env["PATH"] and not {"VIRTUAL_ENV", "GIT_DIR"} & seen.keys()
    secret = server.address.split("/")[3].encode()
    files = [each for folder in (project.root, project.outside) for each in folder.rglob("*") if each.is_file()]
    assert not [each for each in files if each.exists() and secret in each.read_bytes()]

    page.get_by_role("link", name="night").first.click()
    page.get_by_label("Higher limit of iterations").fill("2")
    expect(press(page, "Start again")).to_contain_text("It runs detached")
    assert until(lambda: (story.loop.state.kept, story.loop.state.phase) == (2, "ended"), 60)
    assert len(recorded(story, on.Bound)) == 3
    assert until(lambda: not process_lives(story.loop.state.driver), 60)


def test_the_forms_work_without_javascript(machine, visit):
    story = machine.loop()
    story.ask("Which one?", options="A) this B) that")
    page = visit(story, "phone", java_script_enabled=False)
    page.get_by_label("Or in your own words").fill("but keep the old name")
    expect(press(page, "A) this")).to_contain_text("Answered Q1")
    assert story.loop.state.questions[0].answer == "A, but keep the old name"
    page.get_by_label("Tell the agent").fill("x" * 4001)
    expect(press(page, "Nudge")).to_contain_text(
        "the limit is 4,000. Put it in a file, and name the file.\nYou wrote: xxx"
    )


def test_a_lost_reply_is_said_and_sending_again_nudges_once(machine, visit):
    story = machine.loop()
    page = visit(story)

    def lose_the_reply(route):
        if route.request.method == "POST":
            route.fetch()
            route.abort()
        else:
            route.continue_()

    page.route("**/*", lose_the_reply)
    page.get_by_label("Tell the agent").fill("look at the lexer")
    expect(press(page, "Nudge")).to_contain_text("safe to send it again")
    page.unroute_all(behavior="ignoreErrors")
    story.iterate("The page is updated meanwhile")
    expect(page.get_by_text("The page is updated meanwhile")).to_be_visible()
    expect(press(page, "Nudge")).to_contain_text("not done twice")
    assert sum("look at the lexer" in each for each in story.loop.state.mail) == 1


def test_a_double_tap_does_not_reach_the_consent_that_slides_under_it(machine, visit):
    story = machine.loop()
    story.ask("May the agent push?", action="git push origin topic")
    story.ask("May the agent push?", action="git push origin main")
    page = visit(width="phone")
    first, second = (card(page, f"Consent Q{n}").get_by_role("button", name="Allow once") for n in (1, 2))
    expect(second).to_be_visible()
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    spot = first.bounding_box()
    press(card(page, "Consent Q1"), "Allow once")
    expect(first).to_have_count(0)
    assert abs(second.bounding_box()["y"] - spot["y"]) < 4
    page.touchscreen.tap(spot["x"] + 20, spot["y"] + 20)
    assert page.locator("form[aria-busy]").count() == 0
    assert [each.granted for each in story.loop.state.questions] == [True, False]
    page.clock.run_for(700)
    page.touchscreen.tap(spot["x"] + 20, spot["y"] + 20)
    expect(page.locator("#reply")).to_contain_text("Allowed once: git push origin main")


def run_an_agent_that_changes_a_test(project, padding=""):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    test = "from rows import rows\n\n\ndef test_empty():\n    assert rows('') == {}\n"
    project.commit({"rows.py": "rows = lambda text: [[]]\n", "test_rows.py": test.format("[[]]")})
    agent = project.agent(f"""
        write("rows.py", "rows = lambda text: []\\n")
        write("test_rows.py", {padding + test.format("[]")!r})
        report("COMPLETE", "No text has no row\\nTEST_CHANGES: the task asks for it")
    """)
    check = f"{PYTHON} -m pytest -q -p no:cacheprovider"
    project.perpetuum("run", "Return no row for no text", "--name", "rows", *agent, "--check", check)


def test_approving_a_real_change_to_a_test_makes_the_loop_verified(machine, project, visit):
    run_an_agent_that_changes_a_test(project)
    page = visit(width="phone")
    expect(page.get_by_role("article", name="rows in repo")).to_contain_text("completed, unverified")
    expect(card(page, "Test change Q1").locator(".added")).to_have_text("+    assert rows('') == []")
    expect(press(page, "Approve")).to_contain_text("now completed, verified")
    expect(page.get_by_role("listitem")).to_contain_text("completed, verified")
    assert project.status["verified"]


def test_each_worker_is_shown_and_a_running_loop_is_cancelled(machine, project, server, visit):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    (plan := project.outside / "plan.md").write_text("- [ ] Split rows\n- [ ] Quote fields\n- [ ] Stream files\n")
    project.perpetuum("import", str(plan), "--mode", "backlog", "--name", "night")
    with project.running("run", "--workers", "2", *project.agent("import time; time.sleep(600)")) as runner:
        page = visit(Known(Loop(Place.around(project.root), "night", SystemClock())), "phone")
        workers = page.get_by_role("region", name="Workers").get_by_role("listitem")
        expect(workers).to_contain_text(["Split rows", "Quote fields"])
        page.get_by_role("link", name="under way").first.click()
        expect(page.get_by_role("main")).to_contain_text("Work only on P")
        page.go_back()
        page.get_by_text("Cancel…").click()
        press(page, "Cancel now")
        assert runner.wait(60) == EXIT_STATUS["cancelled"]


def test_going_back_without_javascript_does_not_nudge_twice(machine, visit):
    story = machine.loop()
    page = visit(story, "phone", java_script_enabled=False)
    page.get_by_label("Tell the agent").fill("look at the lexer")
    expect(press(page, "Nudge")).to_contain_text("parser in project")
    page.go_back()
    expect(page.get_by_label("Tell the agent")).to_have_value("")
    page.get_by_label("Tell the agent").fill("look at the lexer")
    expect(press(page, "Nudge")).to_contain_text("not done twice")
    assert sum("look at the lexer" in each for each in story.loop.state.mail) == 1


def test_a_loop_that_blocks_at_its_limit_is_answered_and_started_again(machine, project, visit):
    project.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    agent = project.agent('report("BLOCKED", "Stuck", question="Which delimiter?")')
    options = ("--name", "rows", "--judge", "never", "--max-iterations", "1")
    project.perpetuum("run", "Parse", *agent, *options, exits=EXIT_STATUS["blocked"])
    assert project.status["continue_with"] == "perpetuum run --name rows --max-iterations N"
    page = visit(width="phone")
    page.get_by_label("Your answer").fill("a comma")
    expect(press(page, "Answer")).to_contain_text("To go on, press Start again.")
    expect(page.get_by_role("article")).to_contain_text("It stopped to wait for Q1, which you have answered.")
    assert "cannot go on" not in project.perpetuum("status")
    page.get_by_label("Higher limit of iterations (now 1; 0 removes it)").fill("2")
    reply = press(page, "Start again").get_by_role("status")
    expect(reply).to_have_text("rows in repo: Started. It runs detached.\nsettings changed: max_iterations = 2")
    loop = Loop(Place.around(project.root), "rows", SystemClock())
    assert until(lambda: loop.state.iterations == 2 and not process_lives(loop.state.driver), 60)


def test_all_of_a_long_test_change_is_one_tap_from_its_buttons(machine, project, visit):
    run_an_agent_that_changes_a_test(
        project, "# A comment that fills the card, and is longer than a phone is wide.\n" * 900
    )
    for shown in (project.perpetuum("status"), project.status["needs_owner"][0]["text"]):
        assert "Only a part of the change is shown. For all of it: git diff" in shown
    page = visit(width="phone")
    expect(page.locator(".cut-note:has(+ form)")).to_contain_text("only the start")
    page.get_by_role("link", name="Read all of it").click()
    expect(page.locator(".added").last).to_have_text("+    assert rows('') == []")
    expect(page.locator(".cut-note")).to_have_count(0)
    assert page.locator(".diff").evaluate("e => e.scrollHeight <= e.clientHeight && e.scrollWidth <= e.clientWidth")
    expect(press(page, "Approve")).to_contain_text("now completed, verified")
    expect(page.get_by_role("main")).to_contain_text("no test change Q1 that waits")
