"""Markdown as people type it, line by line, so that whatever is not understood can stay exactly as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from perpetuum.core.patterns import pattern
from perpetuum.core.text import printable

_INVISIBLE = str.maketrans({"\u200b": None, "\ufeff": None, "\xa0": " "})
_HEADING = pattern(r" {0,3}(#{1,6})(?:\s+|(?=[A-Za-z]+:?\s*$))(.*)")
_UNDERLINE = pattern(r" {0,3}(={2,}|-{2,})\s*")
_RULE = pattern(r"\s*([-*_=])(?:\s*\1){2,}\s*")
_LINE = pattern(r"(\s*)((?:[-*+•–—]|\d{1,9}[.)])(?:\s+|$|(?=\[[ xX]?\]))|•)?(?:\[(\s*[xX✓✔]?\s*)\](?!\()\s*)?(.*)")
_CODE_OR_COMMENT = pattern(r"\\.|(?<!`)(`{1,3})[^`\n]+\1|(?P<comment><!--)")


class Trouble(Exception):
    """Why a whole file cannot be used."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason)
        self.line = line


@dataclass
class Line:
    number: int
    raw: str
    visible: str
    hidden: str = ""
    """Its part of a comment or a fence."""
    level: int = 0
    """Of a heading."""
    indent: int = 0
    bullet: bool = False
    ticked: bool | None = None
    """None without a box."""
    text: str = ""


@dataclass
class Item:
    """A line, and the lines indented under it."""

    lines: list[Line] = field(default_factory=list)

    @property
    def head(self) -> Line:
        return self.lines[0]

    @property
    def parts(self) -> list[str]:
        """Its own text, then that of each bullet under it. Wrapped lines are joined."""
        parts: list[str] = []
        for line in self.lines:
            if line.bullet or not parts:
                parts.append(line.text)
            else:
                parts[-1] += f" {line.text}"
        return parts


def scan(text: str) -> list[Line]:
    raw = re.split(r"\r\n|\r|\n", text.rstrip("\r\n"))
    lines = [Line(number, each, each) for number, each in enumerate(raw, 1)]
    _hide_fences(lines)
    _hide_comments(lines)
    for above, line in zip([None, *lines], lines, strict=False):
        _classify(line, above)
    return lines


def items(lines: list[Line]) -> list[Item]:
    found: list[Item] = []
    current = None
    for line in lines:
        if line.level:
            current = None
        elif line.text:
            if current is None or line.indent < current.head.indent + 2:
                found.append(current := Item())
            current.lines.append(line)
    return found


def escape(text: str) -> str:
    """For the middle of a line: it opens no comment, tag or image."""
    return re.sub(r"(\\*)(<(?=[A-Za-z!/?])|(?<=!)\[)", r"\1\1\\\2", " ".join(text.split()))


def unescape(text: str) -> str:
    return re.sub(r"(\\*)\1\\(<(?=[A-Za-z!/?])|\[)", r"\1\2", text)


def _classify(line: Line, above: Line | None) -> None:
    visible = printable(line.visible).translate(_INVISIBLE).expandtabs(4).rstrip()
    if heading := _HEADING.fullmatch(visible):
        line.level, line.text = len(heading[1]), re.sub(r" #+$", "", heading[2])
    elif above and above.text and not (above.bullet or above.level or above.indent) and _UNDERLINE.fullmatch(visible):
        above.level = 1 if "=" in visible else 2
    elif not _RULE.fullmatch(visible) and (parts := _LINE.fullmatch(visible)):
        line.indent, line.text = len(parts[1]), parts[4]
        line.ticked = None if parts[3] is None else bool(parts[3].strip())
        line.bullet = bool(parts[2]) or line.ticked is not None


def _hide_fences(lines: list[Line]) -> None:
    for start, end in _fences(lines):
        for line in lines[start:end]:
            line.visible, line.hidden = "", line.raw


def _fences(lines: list[Line]) -> Iterator[tuple[int, int]]:
    if not any("```" in line.raw or "~~~" in line.raw for line in lines):
        return
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark").disable(["inline", "code"])
    for token in parser.parse("".join(f"{line.raw}\n" for line in lines)):
        if token.type == "fence" and token.map:
            start, end = token.map
            if end - start < token.content.count("\n") + 2:
                raise Trouble(f"this code fence is never closed. Close it with {token.markup}", start + 1)
            yield start, end


def _hide_comments(lines: list[Line]) -> None:
    opened = None
    for line in lines:
        rest, line.visible = line.visible, ""
        while rest:
            if opened is None:
                start = next((each.start() for each in _CODE_OR_COMMENT.finditer(rest) if each["comment"]), len(rest))
                line.visible, rest = line.visible + rest[:start], rest[start:]
                opened = line.number if rest else None
            else:
                comment, end, rest = rest.partition("-->")
                line.hidden += comment + end
                opened = None if end else opened
    if opened is not None:
        raise Trouble("this comment is never closed. Close it with -->", opened)
