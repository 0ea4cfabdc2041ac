import pytest

from perpetuum.core.contract import Settings
from perpetuum.views.pull_text import BODY_BYTES, PublicCensor, within_limit


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("Closes: #4, RESOLVED a/b#5, fix GH-6", "Closes: issue #4, RESOLVED issue a/b#5, fix issue GH-6"),
        ("fixes https://example.com/a/b/issues/7", "fixes issue https://example.com/a/b/issues/7"),
        ("@org/team, a@example.com", "@\u200borg/team, a@example.com"),
        ("{root}/src/a.py and file:///home/me/notes/b.txt", "./src/a.py and file://…/b.txt"),
        ("GET /api/users > /dev/null, prefix #3", "GET /api/users > /dev/null, prefix #3"),
        ("it is plain-looking-words", "it is [redacted]"),
    ],
)
def test_text_for_a_forge_closes_nothing_calls_nobody_and_shows_nothing_local(tmp_path, monkeypatch, text, public):
    monkeypatch.setenv("DATABASE_PASSWORD", "plain-looking-words")
    assert PublicCensor(Settings(), [tmp_path])(text.format(root=tmp_path)) == public


def test_a_long_body_is_cut_to_size_and_its_open_fence_is_closed():
    body = within_limit("Closes #1\n\n````text\n```\n" + "ä line\n" * 20_000 + "````\n", "night")
    assert len(body.encode()) <= BODY_BYTES and body.startswith("Closes #1")
    assert "ä line\n````\n\nThe rest did not fit" in body
