from markdown_it import MarkdownIt

from perpetuum.core import events as on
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
    assert "test_empty_row now fails (`perpetuum restore 3 --name parser`)" in report["What was set aside"]
    assert "A state machine, not a regex" in report["Decisions"]
    assert "`perpetuum answer Q2 yes --name parser`" in report["Open questions"]
    assert "Guess the delimiter (pending)" in report["What remains"]
    assert "perpetuum run --name parser --max-iterations N" in report["How to continue"]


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
    assert "Each commit was held against the checks and a separate judge." in loop.say("report")
    runner = loop.loop.state.driver
    loop.loop.record(on.Bound(driver=CLAUDE))
    loop.iterate("Made in a session")
    loop.loop.record(on.Bound(driver=runner))
    assert "The gate changed along the way. At the end it had the checks and a separate judge." in loop.say("report")


def test_it_names_the_commit_of_the_owners_own_changes(story):
    loop = story()
    loop.iterate("Touch the owner's file", owner_commit="abcdef0123")
    assert "was committed first, as abcdef0" in loop.say("report")


def test_a_file_that_cannot_be_written_is_refused(story):
    status, said = story().call("report", "--html", "parser.py/report.html")
    assert (status, "Give --html another file" in said) == (2, True)
