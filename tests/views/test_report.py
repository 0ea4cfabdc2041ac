import html
import re

import pytest
from markdown_it import MarkdownIt

from perpetuum.core import events as on
from perpetuum.core.work import CheckResult, Measurements
from perpetuum.views.publish import publish
from perpetuum.views.pull_body import public_view
from perpetuum.views.report import report_markdown
from tests.views.stories import CLAUDE, SHOWN


def sections(report):
    return {part.partition("\n")[0]: part.partition("\n")[2].strip() for part in report.split("\n## ")}


def test_it_tells_the_whole_run(night):
    night.end()
    report = sections(night.say("report"))
    assert "Reached --max-iterations 50." in report["# parser (ended: max_iterations)"]
    assert "410,000 tokens, $2.56" in report["# parser (ended: max_iterations)"]
    assert "Parse quoted fields (iteration 1, tests 41 → 44 of 52, metric 870)" in report["What was done"]
    assert "`pytest -q` fails (49 of 52 tests pass)" in report["How it was verified"]
    assert f"test_empty_row now fails (`{night.typed('restore 3')}`)" in report["What was set aside"]
    assert "A state machine, not a regex" in report["Decisions"]
    assert f"`{night.typed('answer Q2 yes')}`" in report["Open questions"]
    assert "Guess the delimiter (pending)" in report["What remains"]
    assert f"{night.typed('run')} --max-iterations N" in report["How to continue"]


def test_hostile_text_stays_text(story):
    loop = story(task="Mind\n```\n# the <b>fence</b>\n````", check=("echo `id` ``",))
    summaries = [SHOWN, "![x](http://localhost/x.png) <!-- ~~s~~ _i_ &amp; \\", "# heading", "1. item", "--- $x$"]
    for summary in summaries:
        loop.iterate(summary, decisions=summary)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(loop.say("report"))
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not {"html_block", "ordered_list_open", "hr"} & {token.type for token in tokens}
    assert [token.content for token in tokens if token.type == "fence"] == [loop.loop.contract.task + "\n"]
    for number, summary in enumerate(summaries, 1):
        assert f"{summary} (iteration {number})" in [child.content for child in inline]


def test_plain_sentences_get_no_backslashes(story):
    loop = story()
    loop.iterate("Follow RFC 4180. Keep commas (rule 6) in quotes")
    assert "Follow RFC 4180. Keep commas (rule 6) in quotes" in loop.say("report")


def test_it_says_when_done_is_only_the_agents_word(story):
    loop = story(check=(), judge="never")
    loop.iterate("All of it", claimed=True, confirmed=True)
    loop.end("completed", "The agent says so.")
    report = loop.say("report")
    assert report.startswith("# parser (completed, unverified)")
    assert "Nothing tested the commits. That the task is done is the agent's word alone" in report
    assert "How to continue" not in report


def test_it_does_not_claim_a_judge_for_commits_that_had_none(story):
    loop = story()
    assert "separate judge" not in loop.say("report")
    loop.iterate("Made by a runner")
    assert "Each commit was held against the checks and a separate judge." in loop.say("report")
    runner = loop.loop.state.driver
    loop.loop.record(on.Bound(driver=CLAUDE))
    loop.iterate("Made in a session")
    loop.loop.record(on.Bound(driver=runner))
    assert "The gate changed along the way. It now has the checks and a separate judge." in loop.say("report")


def test_it_names_the_commit_of_the_owners_own_changes(story):
    loop = story()
    loop.iterate("Touch the owner's file", owner_commit="abcdef0123")
    assert "was committed first, as abcdef0" in loop.say("report")


def test_a_file_that_cannot_be_written_is_refused(story):
    status, said = story().call("report", "--html", "parser.py/report.html")
    assert (status, "Give --html another file" in said) == (2, True)


def both(loop):
    return loop.say("report"), html.unescape(loop.say("report", "--html", "-"))


def test_after_prune_no_view_offers_an_attempt_that_is_gone(story):
    loop = story()
    for summary in ("First", "Second"):
        loop.iterate(summary, "set_aside", why="It broke")
    loop.loop.record(on.Warned(text="To get back what was set aside for it: perpetuum restore 1"))
    loop.end()
    publish(loop.loop)
    loop.say("prune", "--keep", "1")
    assert loop.call("restore", "1")[0] == 2
    saved = (loop.loop.owner_folder / "report.md").read_text()
    for view in (
        *both(loop),
        saved,
        loop.say("log"),
        loop.say("log", "--follow"),
        loop.say("log", "1") + loop.say("log", "2"),
    ):
        assert set(re.findall(r"restore (\d)", view)) == {"2"}


def test_the_commands_in_its_notes_lead_to_the_loop_too(story):
    loop = story()
    loop.iterate("First", "set_aside", why="It broke")
    notes = "To get it back: perpetuum restore 1", "To undo that: git restore --source=abc -- :/a"
    loop.loop.record(*(on.Warned(text=note) for note in notes))
    page = both(loop)[1]
    assert loop.typed("restore 1").replace("restore 1 --name parser", "restore --name parser 1") in page
    assert f"To undo that: git -C {loop.root} restore --source=abc" in page


@pytest.mark.parametrize("spoil", [lambda file: file.write_text("[1"), lambda file: file.unlink()])
def test_a_damaged_contract_is_not_made_up(story, spoil):
    loop = story(judge="never", metric="bench", minimize=True)
    loop.iterate("Faster", metric=800)
    loop.end("completed", "Done.", verified=True)
    spoil(loop.loop.folder / "contract.json")
    for report in both(loop):
        assert "it is not known what its commits were held against" in report
        assert not re.search("judge|is better|Best|confirmed", report)


def test_a_judge_that_was_switched_on_after_the_end_has_confirmed_nothing(story):
    loop = story(judge="never")
    loop.iterate("All of it", claimed=True, confirmed=True)
    loop.end("completed", "Done.", verified=True)
    loop.configure(judge="always")
    assert "The gate changed along the way" in (report := loop.say("report"))
    assert "the judge included" not in report


def test_a_changed_metric_has_no_figure_until_it_is_measured(story):
    loop = story(metric="old-bench")
    loop.iterate("Faster", metric=950)
    loop.configure(metric="new-bench")
    for report in both(loop):
        assert "gives no figure since the command was changed" in report
        assert "900 →" not in report and 'class="metric"' not in report


def test_tests_are_not_compared_across_a_change_of_the_checks(story):
    loop = story()
    loop.iterate("More", passed=44)
    loop.configure(check=("make test",))
    other = CheckResult(command="make test", green=False, passed=3, total=5)
    loop.loop.record(on.Measured(standing=Measurements(checks=(other,))))
    assert "**Tests passing:** 3 of 5\n" in loop.say("report")


def test_a_journal_that_is_read_in_part_says_so(story, monkeypatch):
    loop = story()
    for number in range(30):
        loop.note_trial(None, kept=True, decisions=f"Decision {number}")
    monkeypatch.setattr("perpetuum.views.report.JOURNAL_BYTES", 8000)
    report = sections(loop.say("report"))
    assert f"any decisions of the first {30 - report['Decisions'].count('- Decision')} turns" in report["Decisions"]
    assert "Each commit" not in report["How it was verified"]


def test_a_cut_is_noted_even_if_what_is_left_would_fit(story):
    loop = story()
    loop.iterate("Noisy", line="\x1b[31m" * 50_000)
    (loop.loop.evidence("1") / "check-1.log").write_text("\x1b[31m" * 50_000 + "the end")
    for number in range(25):
        (loop.loop.evidence("1") / f"more-{number}.log").write_text("text")
    for view in (both(loop)[1], loop.say("log", "1")):
        assert "[the rest is left out]" in view and "[the start is left out]" in view and "8 more files" in view


def test_a_pull_request_names_the_loop_and_no_folder(night):
    night.loop.record(on.Warned(text="To undo that: git restore --source=abc -- :/a"))
    night.end()
    body = report_markdown(public_view(night.loop))
    assert "`perpetuum restore 3 --name parser`" in body and "perpetuum run --name parser" in body
    assert "cd " not in body and "git -C" not in body
