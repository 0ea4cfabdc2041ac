"""Whatever a page links to, names or lists is really there."""

import re
import shlex
from urllib.parse import unquote, urlsplit

import click
import pytest

from perpetuum.cli.main import cli
from perpetuum.cli.options import GROUPS, WithSettings, given_values
from perpetuum.core.contract import Settings
from perpetuum.core.options import choices_of, key_named, kind_of, option, show_value
from perpetuum.core.phases import EXIT_STATUS
from tests.docs.pages import PAGES, anchors, blocks, code_in, inline, spans, table

CONTEXT = click.Context(cli)
COMMANDS = {name: cli.get_command(CONTEXT, name) for name in cli.list_commands(CONTEXT)}
CALL = re.compile(r"(?:^|&& |; |['(]|bin/|PATH\" )perpetuum\"? ([a-z].*)|[/$]perpetuum:([a-z].*)")
PLACEHOLDER = re.compile(r"[A-Z][A-Z_=]*|…|\.\.\.")
OF_OTHER_PROGRAMS = {"--bail", "--no-X", "--yolo"}


def calls(page):
    """The words of each command: in full, or in the text by its name and an option."""
    lines = [line for text in blocks(page) for line in text.replace("\\\n", "").splitlines()]
    for text in (*lines, *spans(page)):
        if match := CALL.search(text):
            rest = match[1].partition(")")[0] if match[0].startswith("(") else match[1] or match[2]
            yield words_of(rest.removesuffix("'") if match[0].startswith("'") else rest)
    yield from (words_of(text) for text in spans(page) if text.split()[0] in COMMANDS and "--" in text)


def words_of(text):
    text = re.split(r"\)| \|\| |\",$", text)[0] if "--line" in text or "||" in text else text
    return shlex.split(re.sub(r"[\[\]]", "", text), comments=True)


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_resolves(page):
    for token in inline(page):
        link = urlsplit(token.attrs.get("href") or token.attrs.get("src") or "")
        if (link.path or link.fragment) and not link.scheme:
            target = PAGES[page].parent / unquote(link.path) if link.path else PAGES[page]
            assert target.exists(), link.geturl()
            assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_readme_leads_to_every_page():
    links = {token.attrs.get("href") for token in inline("README.md")}
    assert {f"docs/{page}" for page in PAGES if page != "README.md"} <= links


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses(page):
    for name, *words in calls(page):
        if name == "wake":  # What the waker types in Codex. The hook answers it.
            continue
        assert name in COMMANDS, f"perpetuum {name}"
        command = COMMANDS[name]
        values, surplus, _ = command.make_parser(click.Context(command, **command.context_settings)).parse_args(words)
        assert not surplus, f"perpetuum {name} {words}"
        settings = {key: values.get(key) for key in Settings.model_fields} if isinstance(command, WithSettings) else {}
        if name == "config" and words[1:] and not PLACEHOLDER.fullmatch(words[0]):
            settings = {key_named(words[0]): words[1]}
        given_values({key: value for key, value in settings.items() if not PLACEHOLDER.fullmatch(str(value))})


def test_commands_are_found_wherever_a_page_puts_them():
    assert [words[0] for words in calls("unattended.md")].count("tick") >= 3
    assert {"demo", "loop", "status", "run", "report"} <= {words[0] for words in calls("README.md")}
    assert ["board", "--web", "--port", "N", "--read-only"] in calls("board.md")


@pytest.mark.parametrize("page", sorted(PAGES.keys() - {"endurance.md", "speed.md"}))
def test_every_option_that_stands_alone_exists(page):
    known = {name for command in COMMANDS.values() for each in command.params for name in each.opts}
    assert {text.split()[0] for text in spans(page) if re.match(r"--\w", text)} - OF_OTHER_PROGRAMS <= known


def test_the_table_of_commands_is_complete():
    listed = {code.split()[0] for row in table("options.md", "Command") for code in code_in(row[0])}
    assert listed == {name for name, command in COMMANDS.items() if not command.hidden}


def test_the_table_of_options_says_what_help_says():
    rows = []
    for title, group in GROUPS.items():
        for key, (metavar, text) in group.items():
            usage = f"{option(key)} {metavar or '|'.join(choices_of(key))}".strip()
            default = Settings.model_fields[key].default
            rows.append(
                [title, f"`{usage}`" + "*" * (kind_of(key) is tuple), show_value(default) if default else "", text]
            )
            title = ""
    shown = [[*row[:3], row[3].replace("`", "")] for row in table("options.md", "Group", "Option")]
    assert shown == [[*row[:3], row[3].replace("`", "")] for row in rows]


def test_the_table_of_endings_is_complete():
    rows = table("options.md", "Reason", "When", "Exit status")
    assert {reason: int(row[2]) for row in rows for reason in code_in(row[0])} == EXIT_STATUS
