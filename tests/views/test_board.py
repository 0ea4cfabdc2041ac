"""The terminal board, through Textual's test driver at 80 by 24."""

import asyncio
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


def test_one_screen_holds_the_iteration_questions_plan_and_verdicts(night):
    async def script(screen):
        await screen(until="q Quit")
        text = await screen(until="Read in chunks")
        for part in (
            "Iteration 8 is under way",
            "Needs you (2)",
            "[bold]x[/bold]",
            "perpetuum answer Q1 TEXT",
            "Pending (2)",
            "• Guess the",
            "✓ Split rows",
            "✗ Excel dialect",
            "6 set aside",
        ):
            assert part in text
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
        assert "paused (dead)" in await screen(until="Write a CSV parser")
        assert "perpetuum run --name checkout" in await screen("down", until="Take payments")
        (there.loop.folder / "contract.json").write_text("{")
        await screen(until="missing or damaged")
        shutil.rmtree(there.root)
        assert "checkout" not in await screen(until="Write a CSV parser")

    watch(here, script)


def test_without_any_loop_it_says_how_to_start(story, tmp_path):
    async def script(screen):
        assert "perpetuum run" in await screen("n", "v", "enter", until="no loop on this machine")

    watch(story(), script, folder=tmp_path)


def test_it_says_what_to_do_without_a_terminal_or_its_extra(story, monkeypatch):
    loop = story()
    assert "status --all" in loop.call("board")[1]
    assert "--web" in loop.call("board", session=CLAUDE)[1]
    monkeypatch.setitem(installation.EXTRA_MODULES, "board", ("not_installed",))
    status, said = loop.call("board", "--web")
    assert (status, 'pip install ".[board]"' in said) == (2, True)
