"""The terminal board, through Textual's test driver at 80 by 24."""

import asyncio
import re
import shutil

from perpetuum.store.register import register
from perpetuum.system import installation
from perpetuum.views.board import Board
from tests.views.stories import CLAUDE, Story


def watch(story, script, folder=None):
    async def run():
        async with Board(folder or story.root, story.clock).run_test(size=(80, 24)) as pilot:

            async def screen(*keys, until=""):
                await pilot.press(*keys)
                for _ in range(300):
                    await pilot.pause(0.1)
                    text = "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())
                    if until in text:
                        break
                assert until in text
                return text

            await script(screen)

    asyncio.run(run())


def unwrapped(screen):
    """Without line breaks, and the ends of scroll bars."""
    return re.sub(r"[\s▁-█]+", " ", screen)


def test_one_screen_holds_the_iteration_questions_plan_and_verdicts(night):
    async def script(screen):
        await screen(until="q Quit")
        text = await screen(until="Read in chunks")
        for part in (
            "Iteration 8 is under way",
            "Needs you (2)",
            "[bold]x[/bold]",
            "Pending (2)",
            "• Guess the",
            "✓ Split rows",
            "✗ Excel dialect",
            "6 set aside",
        ):
            assert part in text
        assert "perpetuum answer Q1 TEXT --name parser" in unwrapped(text)
        night.iterate("Handle a byte-order mark", passed=50)
        await screen(until="8 kept      Handle a byte-order mark")

    night.begin()
    watch(night, script)


def test_the_keyboard_opens_an_iteration_and_comes_back(night):
    async def script(screen):
        text = await screen("v", "down", "enter", until="Iteration 6 of parser")
        assert "+step_6 = True" in text
        assert "Next loop" not in text
        await screen("end", until="The brief of iteration 6")
        await screen("escape", until="Recent verdicts")

    watch(night, script)


def test_it_shows_the_loops_of_other_repositories_and_survives_their_damage(story, tmp_path):
    here, there = story(), Story(tmp_path / "shop", "checkout", task="Take payments")
    there.die()
    register(there.place)

    async def script(screen):
        text = unwrapped(await screen(until="Take payments"))
        assert "paused (dead)" in text and "perpetuum run --name checkout" in text
        await screen("down", until="Write a CSV parser")
        await screen("up", until="Take payments")
        (there.loop.folder / "contract.json").write_text("{")
        await screen(until="missing or damaged")
        shutil.rmtree(there.root)
        assert "checkout" not in await screen(until="Write a CSV parser")

    watch(here, script)


def test_of_nine_loops_those_that_ask_are_in_sight_and_the_choice_stays(story, tmp_path):
    others = [Story(tmp_path / f"project{n}", f"loop{n}", task=f"Task {n}") for n in range(8)]
    for each in others:
        register(each.place)
    for each in others[6:]:
        each.ask("Which one?")

    async def script(screen):
        text = await screen(until="Which one?")
        assert [line.split()[0] for line in text.splitlines()[1:3]] == ["loop6", "loop7"]
        await screen(*"nnnnnnn", until="Task 4")
        others[5].ask("And here?")
        others[4].iterate("Arrives meanwhile")
        assert "Task 4" in await screen(until="Arrives meanwhile")
        await screen(until="loop4   running  1/50")  # The table follows its row one frame later.

    watch(story(), script)


def test_new_verdicts_do_not_move_the_one_that_is_chosen(night):
    night.repeat_last(20)

    async def script(screen):
        await screen("v", "end", "up", "up", until="Skip empty rows again")
        night.iterate("Arrives meanwhile")
        await screen(until="28 of 50 iterations")
        await screen("enter", until="Iteration 3 of parser")

    watch(night, script)


def test_without_any_loop_it_says_how_to_start(story, tmp_path):
    async def script(screen):
        assert "perpetuum run" in await screen("n", "v", "enter", until="no loop on this machine")

    watch(story(), script, folder=tmp_path)


def test_it_says_what_to_do_without_a_terminal_or_its_extra(story, monkeypatch):
    loop = story()
    assert "status --all" in loop.call("board")[1]
    assert "--web" in loop.call("board", session=CLAUDE)[1]
    monkeypatch.setitem(installation.EXTRA_MODULES, "board", ("not_installed",))
    status, said = loop.call("board")
    assert (status, 'pip install ".[board]"' in said) == (2, True)
