"""The page in a real browser: reading it, and what an update leaves alone."""

import shutil
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from playwright.sync_api import expect

from perpetuum.core import events as on
from tests.board.machine import ask_about_a_test
from tests.views.stories import HOSTILE, KEY, NOTIFY, NOTIFY_TOKEN, SHOWN

UNNAMED = """() => [...document.querySelectorAll("textarea, input:not([type=hidden]), button, a")]
    .filter((each) => !(each.labels?.[0] ?? each).textContent.trim()).map((each) => each.outerHTML)"""
BRIGHTNESS = """() => ["backgroundColor", "color"]
    .map((name) => Number(getComputedStyle(document.body)[name].match(/\\d+/)[0]))"""


def test_from_what_needs_the_owner_to_a_loop_and_any_iteration(machine, server, visit, width):
    machine.loop("calm", "shop")
    story = machine.loop(repository="<b>" + "long" * 30, task=HOSTILE, notify=(NOTIFY,)).messy()
    ask_about_a_test(story)
    story.repeat_last(40)
    page, elsewhere = visit(width=width, color_scheme="dark" if width == "phone" else "light"), []
    page.on("request", lambda request: request.url.startswith(server.address) or elsewhere.append(request.url))

    def is_sound(*texts):
        for text in texts:
            expect(page.get_by_role("main")).to_contain_text(text)
        assert page.evaluate("window.hit") is None and not page.evaluate(UNNAMED)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert KEY not in page.content() and NOTIFY_TOKEN not in page.content()
        assert page.get_by_role("heading", level=1).count() == page.get_by_role("banner").count() == 1

    is_sound("Needs you (3)", SHOWN, "calm")
    expect(page.get_by_role("button", name="A) yes")).to_be_in_viewport()
    background, ink = page.evaluate(BRIGHTNESS)
    assert (background < ink) == (width == "phone")
    page.get_by_role("link", name="parser").first.click()
    expect(page.get_by_role("region", name="Plan")).to_contain_text("Stream large files")
    is_sound(SHOWN, str(story.root), "Workers", "Read in chunks")
    page.get_by_role("link", name="Older").click()
    page.get_by_role("link", name="Skip empty rows again").click()
    is_sound("+step_3 = True", "test_empty_row now fails", "The brief of iteration 3", "restore 3 --name parser")
    page.get_by_role("link", name="Next").click()
    is_sound(f"+{SHOWN} [redacted]")
    assert not elsewhere


def test_an_update_keeps_the_place_the_focus_what_is_open_and_what_is_typed(machine, visit, width):
    story = machine.loop()
    for number in range(6):
        story.ask(f"Question number {number}?")
    page = visit(story, width)
    card = page.get_by_role("group", name="Question Q5")
    card.get_by_text("As a command").click()
    field = card.get_by_label("Your answer")
    field.fill("half an ansr")
    field.press("ArrowLeft")
    assert page.evaluate("scrollY") > 0
    place = field.bounding_box()["y"]

    story.loop.record(on.Answered(id="Q1", text="elsewhere"))
    story.iterate("Arrives meanwhile")
    expect(page.get_by_text("Arrives meanwhile")).to_be_attached()
    expect(page.locator("#news[role=status]")).to_contain_text("Needs you (5)")
    assert abs(field.bounding_box()["y"] - place) < 2
    expect(card.locator(".command")).to_be_visible()
    page.keyboard.type("we")
    expect(field).to_have_value("half an answer")

    story.loop.record(on.Answered(id="Q5", text="elsewhere"))
    expect(card).to_contain_text("no longer open")
    expect(field).to_have_value("half an answer")


def test_a_reader_far_down_the_list_is_not_moved_by_a_new_question(machine, visit):
    stories = [machine.loop(f"loop{n}", f"project{n}") for n in range(9)]
    page = visit(width="phone")
    expect(row := page.get_by_role("link", name="loop2")).to_be_attached()
    row.evaluate("each => each.scrollIntoView({block: 'center'})")
    place = row.bounding_box()["y"]
    stories[-1].ask("Which one?")
    expect(page).to_have_title("(1) Board · perpetuum")
    assert abs(row.bounding_box()["y"] - place) < 2


def test_the_keyboard_alone_answers_through_a_tunnel_with_another_port(machine, server, visit):
    story = machine.loop()
    story.ask("Which one?", options="A) this B) that")
    page_address = server.page_of(story)
    with tunnel(far := urlsplit(page_address).port) as near:
        page = visit(at=page_address.replace(f"127.0.0.1:{far}", f"localhost:{near}"))
        for _ in range(3):
            page.keyboard.press("Tab")
        expect(page.get_by_role("button", name="B) that")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.get_by_role("status").first).to_contain_text("Answered Q1")
        expect(page.get_by_role("main")).to_be_focused()
        assert story.loop.state.questions[0].answer == "B"
    expect(page.get_by_role("alert")).to_contain_text("The board does not answer")


def test_a_damaged_or_removed_loop_says_so(machine, visit):
    story = machine.loop()
    page = visit(story)
    (story.loop.folder / "contract.json").write_text("{")
    expect(page.get_by_role("main")).to_contain_text("missing or damaged")
    expect(page.get_by_role("button")).to_have_count(0)
    shutil.rmtree(story.root)
    expect(page.get_by_role("main")).to_contain_text("no longer on this machine")


@contextmanager
def tunnel(port):
    """Passes bytes on unchanged, as `ssh -L` does. Its connections end with it."""
    ends = []

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                ends.append(self.request)
                (back := threading.Thread(target=copy, args=(far, self.request))).start()
                copy(self.request, far)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as near:
        near.daemon_threads = True
        threading.Thread(target=near.serve_forever, args=(0.05,)).start()
        try:
            yield near.server_address[1]
        finally:
            near.shutdown()
            for end in ends:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)
