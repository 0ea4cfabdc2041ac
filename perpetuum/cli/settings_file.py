"""Reads perpetuum.toml, and the other text files that a start names."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from perpetuum.core.contract import SETTINGS_FILE
from perpetuum.core.errors import Refused
from perpetuum.core.options import key_named, parse_value
from perpetuum.system.files import read_text

FILE_BYTES = 1_000_000


def read_settings_file(folder: Path, origin: str = SETTINGS_FILE) -> dict[str, object]:
    path = folder / SETTINGS_FILE
    if not path.exists():
        return {}
    text = read_text(path, FILE_BYTES)
    try:
        return parse_table(tomllib.loads(text), origin)
    except (ValueError, RecursionError) as error:
        found = re.search(r"line (\d+)", str(error))
        line = ": " + _shown(text.split("\n")[int(found[1]) - 1]) if found else ""
        raise Refused(
            f'{origin} is not valid TOML. {error}{line}. Text and durations take plain quotes: max_time = "30m"'
        ) from None


def _shown(line: str) -> str:
    """With escapes, since the cause is often a curly quote or a space that is none. An address may hold a token."""
    return ascii(re.sub(r"(?<=://)[!#-&(-~]+", "[redacted]", line[:120]))


def parse_table(table: Mapping[str, object], origin: str) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, raw in table.items():
        if isinstance(raw, dict):
            raise Refused(f"{origin} has no sections. Remove the line [{name}], and keep the keys under it.")
        try:
            if (key := key_named(name)) in values:
                raise ValueError("it is set twice.")
            values[key] = parse_value(key, raw)
        except Refused as error:
            raise Refused(f"{origin}: {error}") from None
        except ValueError as error:
            raise Refused(f"{origin}: {name}: {error}") from None
    return values
