from tinycsv import parse


def test_plain_fields():
    assert parse("a,b,c") == ["a", "b", "c"]


def test_empty_field():
    assert parse("a,,c") == ["a", "", "c"]


def test_empty_row():
    assert parse("") == []


def test_quoted_field():
    assert parse('"a",b') == ["a", "b"]


def test_comma_in_quotes():
    assert parse('"a,b",c') == ["a,b", "c"]


def test_unix_line_ending():
    assert parse("a,b\n") == ["a", "b"]


def test_windows_line_ending():
    assert parse("a,b\r\n") == ["a", "b"]


def test_semicolons():
    assert parse("a;b", delimiter=";") == ["a", "b"]


def test_tabs():
    assert parse("a\tb,c", delimiter="\t") == ["a", "b,c"]


def test_doubled_quotes():
    assert parse('"say ""hi""",b') == ['say "hi"', "b"]
