"""JSON as other programs write it: one value or several in a row, with keys in any style."""

import json
import json.scanner
import re
from bisect import bisect
from typing import Any

from perpetuum.steering.markdown import Trouble

_SPACE = re.compile(r"\s*")


class Fields(dict[str, Any]):
    """An object whose keys are compared without case or separators, and which knows its line."""

    def __init__(self, line: int = 1, **values: Any) -> None:
        super().__init__(values)
        self.line = line
        self.spelt: dict[str, str] = {}
        """Each key as it was written."""

    def first(self, *names: str) -> Any:
        return next((self[name] for name in names if self.get(name) not in (None, "")), None)

    def text(self, *names: str) -> str:
        value = self.first(*names)
        if isinstance(value, dict | list):
            name = next(name for name in names if self.get(name) is value)
            raise Trouble(f'"{self.spelt.get(name, name)}" must be text', self.line)
        return "" if value is None else str(value).strip()

    def part(self, *names: str) -> "Fields":
        """Empty unless it is an object."""
        return value if isinstance(value := self.first(*names), Fields) else Fields(self.line)

    def entries(self, *names: str) -> list[Any]:
        """Of a list, of GraphQL's wrapping of one, or a single value."""
        value = self.first(*names)
        if isinstance(value, Fields) and "nodes" in value:
            value = value["nodes"]
        return [] if value is None else value if isinstance(value, list) else [value]

    def objects(self, *names: str) -> list["Fields"]:
        return [each for each in self.entries(*names) if isinstance(each, Fields)]


def parse_values(text: str) -> list[Any]:
    breaks = [found.start() for found in re.finditer("\n", text)]
    decoder: Any = json.JSONDecoder(object_pairs_hook=list, parse_constant=str, parse_float=_as_written)
    parse_pairs = decoder.parse_object

    def parse_object(place: tuple[str, int], *rest: Any) -> tuple[Fields, int]:
        pairs, end = parse_pairs(place, *rest)
        fields = Fields(bisect(breaks, place[1] - 1) + 1)
        for key, value in pairs:
            if fields.setdefault(plain(key), value) != value:
                raise Trouble(f'this object has "{key}" twice. Remove one', fields.line)
            fields.spelt[plain(key)] = key
        return fields, end

    # Only the scanner that is written in Python says where an object starts.
    decoder.parse_object = parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    values, end = [], 0
    try:
        while (space := _SPACE.match(text, end)) and space.end() < len(text):
            value, end = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise Trouble(f"this is not valid JSON ({error.msg}, column {error.colno})", error.lineno) from None
    except (RecursionError, ValueError):
        raise Trouble("its JSON is nested too deeply, or has a number that is too long") from None
    return values


def _as_written(number: str) -> str:
    """As an id, 3.10 is not 3.1. But 2.0 is a spreadsheet's 2."""
    return number.removesuffix(".0")


def plain(text: str) -> str:
    """A leading underscore stays: `_type` is not `type`."""
    return re.sub(r"(?<=.)[\s_-]", "", text.strip()).casefold()
