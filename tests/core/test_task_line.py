import shlex
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perpetuum.cli.start import SHORTHAND
from perpetuum.core.errors import Refused
from perpetuum.core.task_line import split_line

KNOWN = {"--max-iterations": True, "--max-time": True, "--check": True, "--worktree": False}
LIMIT = ["--max-iterations=3"]


def split(line):
    parsed = split_line(line, KNOWN, leading=SHORTHAND)
    return parsed.text, parsed.options


@pytest.mark.parametrize(
    ("line", "task", "options"),
    [
        ('"task" --max-iterations 3', "task", LIMIT),
        ("--max-iterations=3 fix  it", "fix  it", LIMIT),
        ("--worktree 'it's fine' --check 'x'", "it's fine", ["--worktree", "--check=x"]),
        ("“smart” --check “pytest -q”", "smart", ["--check=pytest -q"]),
        ("it's 5\" wide --max-iterations 3", "it's 5\" wide", LIMIT),
        ('"a 5" disk" --check "x"', 'a 5" disk', ["--check=x"]),
        ('"add --max-iterations 9 to it" --max-iterations 3', "add --max-iterations 9 to it", LIMIT),
        ('"run "tool" --verbose please"', 'run "tool" --verbose please', []),
        ('"foo" is not "bar"', '"foo" is not "bar"', []),
        ('"foo" is broken --max-iterations 3', '"foo" is broken', LIMIT),
        ("run `pytest --lf` again", "run `pytest --lf` again", []),
        ("a\n---\nb -- $(c) \\n", "a\n---\nb -- $(c) \\n", []),
        (r'x --check "python -c \"print(1)\""', "x", ['--check=python -c "print(1)"']),
        ("10 green bottles", "10 green bottles", []),
        ("--max-iterations 3", "", LIMIT),
    ],
)
def test_the_task_is_the_text_as_typed(line, task, options):
    assert split(line) == (task, options)


def test_two_numbers_come_before_the_task():
    parsed = split_line('10 30m "do it"', KNOWN, leading=SHORTHAND)
    assert (parsed.leading, parsed.text) == (["10", "30m"], "do it")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("task --max-iteration 3", "Did you mean --max-iterations"),
        ('"task" --max-iteration 3 --check "x"', "Did you mean --max-iterations"),
        ("task —max-iterations 3", "mistyped limit"),
        ("task -max-iterations 3", "mistyped limit"),
        ('"task" max_iterations=3', "mistyped limit"),
        ("task max iterations 3", "mistyped limit"),
        ("task --max-iterations:3", "mistyped limit"),
        ("task --max-iterations", "needs a value"),
        ("task --check --worktree", "needs a value"),
        ("task --check pytest -q", "Put quotes around a value"),
        ('task --check "pytest', "never closed"),
    ],
)
def test_a_slip_is_never_part_of_the_task(line, message):
    with pytest.raises(Refused, match=message):
        split(line)


def test_free_text_keeps_what_only_looks_like_an_option():
    parsed = split_line("Q1 use --force --name night", {"--name": True}, leading=r"\S+", strict=False)
    assert (parsed.leading, parsed.text, parsed.options) == (["Q1"], "use --force", ["--name=night"])


@given(
    st.text(min_size=1).filter(lambda text: '"' not in text), st.text(min_size=1).filter(lambda text: '"' not in text)
)
def test_any_quoted_task_and_value_come_back_whole(task, check):
    line = f'"{task}" --check {shlex.quote(" " + check)} --max-iterations 3'
    assert split(line) == (task, [f"--check= {check}", *LIMIT])


@given(st.lists(st.sampled_from(['"', "'", "`", " ", "\n", "a", "=", "\\", "--check", "--worktree", "“", "”"])))
def test_any_line_is_refused_or_gives_a_task_that_was_typed(pieces):
    with suppress(Refused):
        assert split("".join(pieces))[0] in "".join(pieces)
