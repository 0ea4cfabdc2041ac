import pytest

from perpetuum.core.errors import Refused
from perpetuum.core.events import Asked
from perpetuum.core.work import Question
from perpetuum.steering.sync import answer, problems, sync


def ask(desk, **fields):
    question = Question(**{"id": f"Q{desk.state.questions_asked + 1}", "text": "Which store?"} | fields)
    desk.loop.record(Asked(question=question))
    sync(desk.loop)


@pytest.mark.parametrize("typed", ["Answer: B", "**answer:** B", "- ANSWER:B", "Answer:\n\nB", "Answer: B <!-- hm -->"])
def test_an_answer_typed_in_the_file(desk, typed):
    ask(desk, options="A) x B) y", context="<!-- ```\nAnswer: A", unit="P1")
    ask(desk, text="Second?")
    assert desk.state.parked(desk.state.plan.units[0]) and desk.state.mail == ()
    desk.edit("escalations", "\nAnswer:\n", f"\n{typed}\n")
    assert desk.state.mail == ("Answer to Q1 (Which store?): B (B is: y)",)
    opened, resolved = desk.read("escalations").split("## Resolved")
    assert "Q1" not in opened and "Q2" in opened and "- Q1: Which store? → B" in resolved
    assert problems(desk.loop) == [] and "waits for" not in desk.read("plan")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("store?\n", "store?\nAnswer: B\n"),
        lambda text: text + "Q1: B\n",
        lambda text: text.replace("## Open\n", "## Open\n- answer to q1: B\n"),
        lambda text: (
            text.replace("## Resolved", "")
            .replace("## Open", "## Open\n## Resolved")
            .replace("\nAnswer:", "\nAnswer: B")
        ),
    ],
    ids=["under the heading", "appended", "above", "moved to Resolved"],
)
def test_an_answer_typed_in_another_place(desk, edit):
    ask(desk, options="A) x B) y")
    desk.save("escalations", edit(desk.read("escalations")))
    assert desk.state.mail == ("Answer to Q1 (Which store?): B (B is: y)",) and problems(desk.loop) == []
    assert desk.read("escalations").lower().count("q1") == 1


def test_a_question_moved_to_resolved_without_an_answer_stays_open(desk):
    ask(desk)
    desk.save(
        "escalations", desk.read("escalations").replace("## Resolved", "").replace("## Open", "## Open\n## Resolved")
    )
    assert desk.state.open_questions and "Type an answer" in problems(desk.loop)[0]


def test_stray_text_is_reported_kept_and_never_another_questions_answer(desk):
    ask(desk)
    ask(desk, text="Second?")
    desk.edit("escalations", "Second?\n", "Second?\nmaybe B\n")
    assert "escalations.md:12: This is not read" in problems(desk.loop)[0]
    answer(desk.loop, "q2", "B")
    desk.edit("escalations", "# Questions", "# My questions")
    assert [each.id for each in desk.state.open_questions] == ["Q1"] and "maybe B" in desk.read("escalations")


def test_an_answer_saved_half_typed_is_corrected(desk):
    ask(desk)
    text = desk.read("escalations")
    for typed in ("Post", "Postgres", "Postgres"):
        desk.save("escalations", text.replace("\nAnswer:", f"\nAnswer: {typed}"))
    assert desk.state.questions[0].answer == "Postgres" and len(desk.state.mail) == 3


@pytest.mark.parametrize("fields", [{"action": "git push"}, {"approval": True}])
def test_a_file_gives_no_consent(desk, fields):
    ask(desk, **fields)
    desk.edit("escalations", "\nAnswer:", "\nAnswer: yes")
    assert desk.state.open_questions and "perpetuum answer Q1" in problems(desk.loop)[0]
    answer(desk.loop, "Q1", "no")
    assert (desk.state.questions[0].answer, desk.state.questions[0].granted, problems(desk.loop)) == ("no", False, [])


@pytest.mark.parametrize(
    ("text", "granted"),
    [(text, True) for text in ("yes", "Y", "OK.", "Yes, go ahead!", "approve", "yes please")]
    + [(text, False) for text in ("no", "No, use a branch", "don't", "deny")]
    + [(text, None) for text in ("yes but not main", "no problem", "yes?", "maybe", "yes no", "no, go ahead")],
)
def test_consent_takes_a_clear_word(desk, text, granted):
    ask(desk, action="git push")
    if granted is None:
        with pytest.raises(Refused, match="plain yes or no"):
            answer(desk.loop, "Q1", text)
        assert desk.state.open_questions
    else:
        assert answer(desk.loop, "Q1", text) == f"{'Allowed once' if granted else 'Declined'}: git push"
        assert desk.state.questions[0].granted is granted


def test_unknown_and_closed_questions_are_refused(desk):
    ask(desk)
    with pytest.raises(Refused, match="Open questions: Q1"):
        answer(desk.loop, "Q2", "x")
    answer(desk.loop, "1", "x")
    with pytest.raises(Refused, match="already answered"):
        answer(desk.loop, "Q1", "y")
