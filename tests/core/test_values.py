from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perpetuum.core.contract import Settings
from perpetuum.core.durations import parse_duration, show_duration
from perpetuum.core.errors import Refused
from perpetuum.core.options import parse_value, require_coherent
from perpetuum.core.text import one_line, redact


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("30m", 1800), ("2H", 7200), ("1d", 86400), ("5", 300), ("0", 0), ("1.5h", 5400), ("1h30m", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@given(st.integers(0, 10**8))
def test_a_shown_duration_reads_back(seconds):
    assert parse_duration(show_duration(timedelta(seconds=seconds))).total_seconds() == seconds


@given(st.text("0123456789.smhd -ex"))
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        assert parse_duration(text) >= timedelta(0)
    except ValueError as error:
        assert "Write" in str(error)


@pytest.mark.parametrize(
    ("key", "raw", "value"),
    [
        ("max_iterations", "50", 50),
        ("max_cost", "$2.50", 2.5),
        ("target", "-0.5", -0.5),
        ("max_time", 30, timedelta(minutes=30)),
        ("check", "pytest", ("pytest",)),
        ("check", [""], ()),
        ("judge", "Always", "always"),
        ("metric", "", None),
        ("auto_resume", "no", False),
    ],
)
def test_values(key, raw, value):
    assert parse_value(key, raw) == value


@pytest.mark.parametrize(
    ("key", "raw"),
    [
        ("max_iterations", "-1"),
        ("max_iterations", 2.5),
        ("max_iterations", True),
        ("max_cost", "nan"),
        ("target", "inf"),
        ("max_time", "-5"),
        ("max_time", "5ms"),
        ("max_time", "3651d"),
        ("max_per_hour", 1001),
        ("check", [1]),
        ("check", " "),
        ("mode", "tusk"),
        ("worktree", "maybe"),
    ],
)
def test_wrong_values(key, raw):
    with pytest.raises(ValueError, match=r"\w"):
        parse_value(key, raw)


def test_keys_and_escapes_never_reach_a_record():
    key = "sk-" + "a1" * 15
    assert redact(f"KEY {key} https://me:hunter2@example.com") == "KEY [redacted] https://me:[redacted]@example.com"
    assert one_line("\x1b[31mred\x1b[0m\r\nline\x07") == "red line"


@pytest.mark.parametrize(
    ("alone", "missing"),
    [
        ({"metric": "x"}, {"minimize": True}),
        ({"maximize": True}, {"metric": "x"}),
        ({"target": 0}, {"metric": "x", "minimize": True}),
        ({"junit": "x"}, {"check": ("x",)}),
        ({"input": ("a=b",)}, {"recipe": "x"}),
        ({"fix": True}, {"mode": "verify"}),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(alone, missing):
    with pytest.raises(Refused, match=f"--{next(iter(missing))}"):
        require_coherent(Settings(**alone))
    require_coherent(Settings(**alone, **missing))


def test_only_a_runner_has_a_judge_by_default():
    assert [Settings().judging(driver) for driver in ("session", "runner", "tick")] == ["never", "always", "always"]
    assert Settings(judge="done").judging("session") == "done"
