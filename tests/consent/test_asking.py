"""What the owner is asked, and what their yes counts for. The guard is a real process."""

import json
import subprocess
from hashlib import sha256
from html import unescape

import pytest

from perpetuum.consent.wording import LONGEST_ASKED
from perpetuum.recipes.library import locked_prompts
from perpetuum.store.loop import Loop
from perpetuum.store.place import Place
from perpetuum.system.installation import guard_command
from tests.views.stories import Story

PUSH = "git push origin main"
LONG = f"git push origin {' '.join(f'HEAD:refs/heads/feature-{n}' for n in range(600))} --force HEAD:main"


@pytest.fixture
def story(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    story = Story(tmp_path / "repo", "push")
    prompts = locked_prompts(story.root, None, story.loop.settings)
    story.loop.write_contract(story.loop.contract.model_copy(update={"prompts": prompts}))
    return story


def denial(story, command, cwd=None):
    payload = json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(cwd or story.root)})
    printed = subprocess.check_output(guard_command(story.loop.private), input=payload, text=True)
    return printed and json.loads(printed)["hookSpecificOutput"]["permissionDecisionReason"]


def asked(story):
    return [each.action for each in story.loop.state.open_questions]


def test_a_yes_counts_only_in_the_folder_that_was_shown(story, tmp_path):
    assert denial(story, PUSH) and asked(story) == [PUSH]
    story.say("answer", "Q1", "yes")
    assert "Q2" in denial(story, f"cd ../other && {PUSH}")
    assert "Q2" in denial(story, PUSH, tmp_path / "other")
    assert asked(story) == [f"cd {tmp_path}/other && {PUSH}"] and asked(story)[0] in story.say("status")
    assert not denial(story, PUSH)
    story.say("answer", "Q2", "yes")
    assert "Q3" in denial(story, PUSH)
    assert not denial(story, f"cd ../other && {PUSH}")


@pytest.mark.parametrize(
    ("before", "folder"),
    [
        ("cd a; cd -;", ""),
        ("pushd a; pushd b; popd;", "a"),
        ("env --chdir=a", "a"),
        ("cd $X;", "'$X'"),
        ("(cd a);", ""),
    ],
)
def test_the_folder_is_followed(story, before, folder):
    denial(story, f"{before} {PUSH}")
    assert asked(story) == [f"cd {folder} && {PUSH}" if folder else PUSH]


def test_a_standing_permission_reaches_another_repository_only_by_name(story, tmp_path):
    (story.root / "nested/.git").mkdir(parents=True)
    story.configure(permit=(PUSH, f"cd {tmp_path}/named && {PUSH}"))
    held = [each for each in ("src", "../named", "../other", "nested", "$X") if denial(story, f"cd {each} && {PUSH}")]
    assert held == ["../other", "nested", "$X"]


def test_every_view_shows_all_of_a_long_command(story):
    denial(story, LONG)
    files = [(story.loop.owner_folder / "escalations.md").read_text(), unescape(story.say("report", "--html", "-"))]
    for shown in (*map(story.say, ("status", "log", "report")), story.view.needs[0].text, *files):
        assert LONG in shown


def test_what_is_too_long_to_show_is_denied_without_asking(story):
    assert "they were not asked" in denial(story, f"npm publish; {PUSH} {'x' * LONGEST_ASKED}")
    assert not asked(story) and "too long to show" in story.loop.state.warnings[-1]


def test_a_yes_that_the_first_release_stored_still_counts(story):
    story.ask("May the agent run this?", action=f"{LONG[:1000]}  # {sha256(LONG.encode()).hexdigest()[:16]}")
    story.say("answer", "Q1", "yes")
    assert not denial(story, LONG)
    assert denial(story, LONG) and asked(story) == [LONG]


def test_a_call_that_starts_in_another_repository_does_not_make_that_the_checkout(story, tmp_path):
    (tmp_path / "other/.git").mkdir(parents=True)
    assert not denial(story, "rm -rf src")
    assert denial(story, "rm -rf src", tmp_path / "other")
    assert asked(story) == [f"cd {tmp_path}/other && rm -rf src"]


def test_a_checkout_whose_git_folder_lies_elsewhere_is_still_the_loops_own(story, tmp_path, monkeypatch):
    story.configure(permit=(PUSH,))
    subprocess.run(["git", "init", "-q", "--separate-git-dir", tmp_path / "modules"], cwd=story.root, check=True)
    story.loop = Loop(Place.around(story.root), "push", story.loop.clock)
    monkeypatch.chdir(story.root)
    assert not denial(story, f"rm -rf src && {PUSH}")
    assert denial(story, "git push --force") and asked(story) == ["git push --force"]
