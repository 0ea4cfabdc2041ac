import pytest

from perpetuum.core.choices import in_full
from perpetuum.core.work import Question
from perpetuum.views.web_board.choices import choices_of


@pytest.mark.parametrize(
    ("options", "buttons", "rest"),
    [
        ("A) keep B) drop Recommended: A", {"A": "A) keep", "B": "B) drop"}, "Recommended: A"),
        ("(a) keep; (b) drop", {"a": "(a) keep", "b": "(b) drop"}, ""),
        ("1. keep, 2. go to step 4. then stop", {"1": "1. keep", "2": "2. go to step 4. then stop"}, ""),
        ("Postgres | SQLite", {"Postgres": "Postgres", "SQLite": "SQLite"}, ""),
        ("src/a.py or src/b.py", {}, "src/a.py or src/b.py"),
        ("A) the only one", {}, "A) the only one"),
        ("", {}, ""),
    ],
)
def test_only_a_plain_list_becomes_buttons(options, buttons, rest):
    choices, remark = choices_of(Question(id="Q1", text="Which?", options=options))
    assert (dict(choices), remark) == (buttons, rest)


def test_the_brief_has_the_option_that_the_button_showed():
    options = "A) minutes B) months, like plan A) in the RFC C) never"
    question = Question(id="Q1", text="Which?", options=options, answer="B")
    assert dict(choices_of(question)[0])["B"] == "B) months, like plan A) in the RFC"
    assert in_full(question) == "B (B is: months, like plan A) in the RFC)"
