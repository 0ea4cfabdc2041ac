"""Splits a line typed in a host into options and free text. No shell has seen it, and the text stays as typed."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from perpetuum.core.errors import Refused
from perpetuum.core.options import suggestion
from perpetuum.core.text import one_line

_CLOSING = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_OPTION = re.compile(r"(--[A-Za-z][\w-]*)(=|(?=\s|$))")
# A phrase in quotes or backticks counts as one word, so that an option inside it stays text.
_WORD = re.compile(r"""(?:(?:"[^"]*[^"\s]"|'[^']*[^'\s]'|“[^”]*”)(?!\w)|```.*?```|`[^`]+`)\S*|\S+""", re.DOTALL)
_QUOTED_VALUE = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*')+(?=\s|$)""", re.DOTALL)
_LIMIT = r"(?:max[-_ ]?(?:iter\w*|time|tokens?|cost|per[-_]hour|files)|stall[-_]after|check[-_]in)"
_MISTYPED_LIMIT = re.compile(rf"(?i)[-–—−]+{_LIMIT}|{_LIMIT}\s*[=:\s]\s*\$?\d|[–—−]{{1,2}}[a-z]+[=\s]\d")
_QUOTE_IT = "If it is part of the task, put quotes around the whole task."


@dataclass
class TypedLine:
    options: list[str] = field(default_factory=list)
    """As click takes them."""
    leading: list[str] = field(default_factory=list)
    text: str = ""


def split_line(line: str, known: Mapping[str, bool], *, leading: str = "", strict: bool = True) -> TypedLine:
    """`known` says of each option whether it takes a value, and `leading` matches words that come before the text.

    Unless `strict`, what only looks like an option is text.
    """
    result, reader = TypedLine(), _Reader(known, strict)
    rest = reader.take_options(line.strip(), result.options)
    if leading and (words := re.match(rf"(?:{leading})(?:\s+|$)", rest)):
        result.leading = words[0].split()
        rest = reader.take_options(rest[words.end() :], result.options)
    result.text, rest = reader.quoted_text(rest) or reader.bare_text(rest)
    if rest := reader.take_options(rest, result.options):
        raise Refused(
            f"{one_line(rest, 60)!r} stands after the options. Put quotes around a value of several words, "
            "or around the whole of a text that mentions an option."
        )
    return result


def refuse_mistyped_limit(text: str, at: int = 0) -> None:
    if found := _MISTYPED_LIMIT.match(text, at):
        raise Refused(
            f"{one_line(found[0], 40)!r} looks like a mistyped limit. Write it like --max-iterations 50. {_QUOTE_IT}"
        )


@dataclass(frozen=True)
class _Reader:
    known: Mapping[str, bool]
    strict: bool

    def option_at(self, text: str, at: int) -> re.Match[str] | None:
        found = _OPTION.match(text, at)
        return found if found and (self.strict or found[1] in self.known) else None

    def take_options(self, rest: str, options: list[str]) -> str:
        while found := self.option_at(rest := rest.lstrip(), 0):
            name, rest = found[1], rest[found.end() :]
            if name not in self.known:
                raise Refused(
                    " ".join(filter(None, [f"No such option: {name}.", suggestion(name, self.known), _QUOTE_IT]))
                )
            if found[2] or self.known[name]:
                value, rest = self._value(name, rest if found[2] else rest.lstrip())
                name = f"{name}={value}"
            options.append(name)
        return rest

    def _value(self, name: str, rest: str) -> tuple[str, str]:
        if not rest or ((following := _OPTION.match(rest)) and following[1] in self.known):
            raise Refused(f"{name} needs a value.")
        if quoted := _QUOTED_VALUE.match(rest):
            return shlex.split(quoted[0])[0], rest[quoted.end() :]
        if rest[0] not in _CLOSING:
            value = re.split(r"\s", rest, maxsplit=1)[0]
            return value, rest[len(value) :]
        if end := re.compile(rf"{_CLOSING[rest[0]]}(?=\s|$)").search(rest, 1):
            return rest[1 : end.start()], rest[end.end() :]
        raise Refused(f"The value of {name} opens with {rest[0]} and is never closed.")

    def quoted_text(self, rest: str) -> tuple[str, str] | None:
        """The text, if quotes stand around the whole of it: after the closing one come only options."""
        if rest[:1] not in _CLOSING:
            return None
        closing = _CLOSING[rest[0]]
        marks = list(re.finditer(rf"(?<!\w)[{rest[0]}{closing}]|[{rest[0]}{closing}](?!\w)", rest))[1:]
        ends = [
            (inside % 2, mark.start())
            for inside, mark in enumerate(marks)
            if mark[0] == closing and self._only_options_after(rest, mark.end())
        ]
        if not ends:
            return None
        unpaired, end = min(ends)
        first = marks[0].start()
        two_phrases = not unpaired and first < end and not rest[first - 1].isspace() and rest[first + 1].isspace()
        return None if two_phrases else (rest[1:end], rest[end + 1 :])

    def _only_options_after(self, rest: str, at: int) -> bool:
        gap = re.compile(r"\s+").match(rest, at)
        return at == len(rest) or bool(gap and self.option_at(rest, gap.end()))

    def bare_text(self, rest: str) -> tuple[str, str]:
        for word in _WORD.finditer(rest):
            if self.option_at(rest, word.start()):
                return rest[: word.start()].rstrip(), rest[word.start() :]
            if self.strict:
                refuse_mistyped_limit(rest, word.start())
        return rest, ""
