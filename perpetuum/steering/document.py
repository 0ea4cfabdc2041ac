"""One of the owner's files: an open section, a closed section, and a last line that names its revision."""

import re
from collections.abc import Iterable, Sequence

from perpetuum.core.patterns import pattern
from perpetuum.core.text import words
from perpetuum.steering.markdown import Item, Line, scan

_REVISION = pattern(r"<!--\s*perpetuum revision (\d{1,12})\s*-->", re.IGNORECASE)
QUESTION_HEADING = pattern(r"\W*(Q\d+)\b", re.IGNORECASE)


class Document:
    def __init__(self, text: str, opened: str, closed: str, *, whole: bool = True) -> None:
        self.whole = whole
        """Nothing had to be supplied to make it a file with both sections."""
        self._names = opened, closed
        self.lines = scan(text)
        self.revision: int | None = None
        self.above: list[Line] = []
        self.open: list[Line] = []
        self.closed: list[Line] = []
        self.appended: list[Line] = []
        """Below the revision line, where `>>` puts things."""
        self.headings: dict[str, Line] = {}
        self._revision_line: Line | None = None
        self._edits: dict[int, list[str]] = {}
        self._divide({opened.casefold(): self.open, closed.casefold(): self.closed})

    def _divide(self, sections: dict[str, list[Line]]) -> None:
        section, level = self.above, 0
        for line in self.lines:
            name = re.sub(r" \d+$", "", words(line.text.replace("_", " ")))
            bold_label = not line.bullet and not line.indent and line.text.endswith(("**", ":"))
            if name in sections and (line.level or bold_label):
                section, level = sections[name], line.level or 6
                self.headings.setdefault(name, line)
                line.level = level
            elif 0 < line.level <= level and not QUESTION_HEADING.match(line.text):
                section = []
            elif (revision := _REVISION.fullmatch(line.hidden)) and not self._revision_line:
                self.revision, self._revision_line = int(revision[1]), line
                section = self.appended if section is self.closed else section
                section.append(line)
            else:
                section.append(line)

    def with_closed_section(self) -> "Document":
        lines = [line.raw for line in self.lines]
        mark = self._revision_line
        at = mark.number - 1 if mark and not any(line.text for line in self.lines[mark.number :]) else len(lines)
        lines[at:at] = ["", f"## {self._names[1]}", *([""] if lines[at:] else [])]
        return Document("\n".join(lines), *self._names, whole=False)

    def replace(self, lines: Iterable[Line], new: Sequence[str] = ()) -> None:
        """Comments on those lines stay."""
        for line in lines:
            self._edits[line.number] = [*new, *([line.hidden] if line.hidden else [])]
            new = ()

    def cut(self, lines: Iterable[Line]) -> None:
        self._edits.update({line.number: [] for line in lines})

    def add(self, section: str, new: Sequence[str]) -> None:
        """At the end of the section."""
        heading = self.headings[section.casefold()]
        last = heading
        owned = {line.number for line in (*self.open, *self.closed)}
        for line in self.lines[heading.number :]:
            if line is self._revision_line or (line.number not in owned):
                break
            if any(map(str.strip, self._written(line))) or (last is heading and line.raw.strip()):
                last = line
        if new:
            gap = [""] if last.level or new[0].startswith("#") else []
            self._edits[last.number] = [*self._written(last), *gap, *new]

    def fill(self, section: str, slots: Sequence[Item], entries: Sequence[Sequence[str]]) -> None:
        """Puts the entries where ours stood, so that what the owner wrote between them stays there."""
        for index, slot in enumerate(slots):
            self.replace(slot.lines, entries[index] if index < len(entries) else ())
        self.add(section, [line for entry in entries[len(slots) :] for line in entry])

    def text(self, revision: int) -> str:
        mark = f"<!-- perpetuum revision {revision} -->"
        written: list[str] = []
        shortened = False
        for line in self.lines:
            new = self._written(line)
            if line is self._revision_line:
                new = [_REVISION.sub(mark, each) for each in new]
            if not (shortened and new == [""] and written[-1:] == [""]):
                written += new
            shortened = not new or (shortened and new == [""])
        return "\n".join(written if self._revision_line else [*written, "", mark]).rstrip("\n") + "\n"

    def _written(self, line: Line) -> list[str]:
        return self._edits.get(line.number, [line.raw])
