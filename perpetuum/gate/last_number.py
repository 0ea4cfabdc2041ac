"""Reads the last number in a metric's output, and never guesses."""

import math
import re

from perpetuum.core.patterns import pattern
from perpetuum.core.text import one_line, printable

_TOKEN = pattern(
    r"(?P<void>(?i:\b(?:nan|inf|infinity)\b|(?<=[:=]) ?(?:none|null|undefined|n/a)\b)|∞"
    r"|\b(?:NaN|Infinity|nan|inf)(?:[mnuµ]?s|x|[kKMG]i?B)\b)"
    r"|[A-Za-z_][A-Za-z_\d]*(?:\.\d+|[-@]\d+(?!\.?\d))*|\.{2,}"  # Names, such as f1, v1.2 and top-5, hold no number.
    r"|(?P<number>[-+]?[$€£]?\.?\d"
    r"(?:[A-Za-z_\d]|(?:[.,:'’^\u00a0\u2009\u202f+-]| ?(?:/|±|\+/?-) ?)(?=\d)|\.(?=e[-+]?\d))*)"
)
_PLAIN = r"([-+]?)[$€£]?((?:\d+(?:_\d{3})*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![kKMG]$)[A-Za-z]*"
_SPACED_THOUSANDS = pattern(r"(?:^|[:=]) *([-+]?\d{1,3}(?: \d{3})+(?:\.\d+)?)\Z", re.M)
LONGEST_NUMBER = 400


class Unreadable(Exception):
    """Says what the output lacks, as the end of a sentence about the command."""


def last_number(output: str) -> float:
    text = re.sub("[−–]", "-", printable(output.replace("\r", "\n")))
    last = None
    for token in _TOKEN.finditer(text):
        last = token if token.lastgroup else last
    if last is None:
        raise Unreadable("printed no number on its standard output")
    shown = one_line(last[0], 40)
    if last["void"]:
        raise Unreadable(f"ended with {shown}, which is not a finite number")
    if spaced := _SPACED_THOUSANDS.search(text, max(0, last.start() - 60), last.end()):
        shown = spaced[1]
    hyphenated = last[0][0] == "-" and re.fullmatch("[A-Za-z]", text[last.start() - 1 : last.start()])
    plain = re.fullmatch(_PLAIN, last[0]) if len(last[0]) <= LONGEST_NUMBER else None
    if spaced or hyphenated or not plain:
        raise Unreadable(f"ended with {shown}, which can be read in more than one way")
    if not math.isfinite(value := float(plain[1] + plain[2])):
        raise Unreadable(f"ended with {shown}, which is not a finite number")
    return value
