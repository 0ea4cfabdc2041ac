"""The README and the manual, read as a Markdown renderer reads them."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from tests.rig import REPOSITORY

FOLDER = REPOSITORY / "docs"
PAGES = {path.name: path for path in (REPOSITORY / "README.md", *sorted(FOLDER.glob("*.md")))}


def tokens(path):
    return MarkdownIt().enable("table").parse(path.read_text())


def inline(page):
    return [child for token in tokens(PAGES[page]) for child in token.children or ()]


def blocks(page):
    return [token.content for token in tokens(PAGES[page]) if token.type == "fence"]


def spans(page):
    return [token.content for token in inline(page) if token.type == "code_inline"]


def block(page, words):
    """The one fenced block that holds these words."""
    (found,) = (text for text in blocks(page) if words in text)
    return found


def line(page, words):
    """The one line of a block, or else the one piece of code in the text, that holds these words."""
    lines = {each for text in blocks(page) for each in text.splitlines() if words in each}
    (found,) = lines or {each for each in spans(page) if words in each}
    return found


def table(page, *heads):
    """The rows, as Markdown, of the table whose columns begin with these heads."""
    tables = []
    for token, following in pairwise(tokens(PAGES[page])):
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type in ("th_open", "td_open"):
            tables[-1][-1].append(following.content)
    (found,) = (rows[1:] for rows in tables if tuple(rows[0][: len(heads)]) == heads)
    return found


def code_in(markdown):
    return re.findall(r"`([^`]+)`", markdown)


def anchors(path):
    """As GitHub makes them."""
    titles = (title for token, title in pairwise(tokens(path)) if token.type == "heading_open")
    texts = ("".join(child.content for child in title.children) for title in titles)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in texts}
