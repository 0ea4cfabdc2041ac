"""Hides the body of a private key. Its first and last lines are no secret, and code that reads keys has them too.

A body is told by its random text, whatever stands between its lines: a diff's signs, quotes, escapes, a log's times.
Only that text goes, so a diff keeps its lines, and nobody can hide code from the judge between two lines of a key.
"""

import re
from collections.abc import Iterator

from perpetuum.core.patterns import pattern

REACH = 300
"""The most characters between two lines of a key. An encrypted one has a few fields before its body."""
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_NOT_BASE64 = r"\\[nrt]|^\+|\[redacted\]"
_LANDMARKS = pattern(
    rf"-----(?P<edge>BEGIN|END) (?P<what>[A-Z0-9 ]{{1,50}})-----|^diff |{_NOT_BASE64}|(?P<run>{_BASE64}++)", re.M
)
_RUNS = pattern(rf"{_NOT_BASE64}|(?P<run>{_BASE64}++)", re.M)
_CUT_OFF = pattern(r"""(?:(?<=\\)[nr]|[\s"'+\\-]){0,20}(?:(?<=-)E[A-Z0-9 -]{0,50})?(?:…|\Z)""")
_LONG, _SHORT = 32, 16


def without_private_keys(text: str) -> str:
    if "PRIVATE KEY" not in text:
        return text
    parts, done = [], 0
    for start, end in _secret_spans(text):
        parts += [text[done:start], "[redacted]"]
        done = end
    return "".join(parts) + text[done:]


def _secret_spans(text: str) -> Iterator[tuple[int, int]]:
    """A chain of random lines is a key if it follows a key's first line or leads to its last: a cut takes only one."""
    begun: int | None = None
    chain: list[re.Match[str]] = []
    for found in _LANDMARKS.finditer(text):
        is_edge = bool(found["edge"]) or found[0] == "diff "
        if not (is_edge or _is_random(found["run"] or "")):
            continue
        of_key = found["edge"] if "PRIVATE KEY" in (found["what"] or "") else None
        is_near = found.start() - (chain[-1].end() if chain else begun or 0) <= REACH
        if is_edge or not is_near:
            yield from _body(text, begun, chain, found.start() if of_key == "END" and is_near else None)
            begun, chain = found.end() if of_key == "BEGIN" else None, []
        if not is_edge:
            chain.append(found)
    yield from _body(text, begun, chain, None)


def _is_random(run: str) -> bool:
    """A name is mostly in lower case, and a hash has no capital."""
    return len(run) >= _SHORT and run != run.lower() and sum(map(str.islower, run)) < 0.7 * len(run)


def _body(text: str, begun: int | None, chain: list[re.Match[str]], ended: int | None) -> Iterator[tuple[int, int]]:
    if not chain or (begun is None and ended is None):
        return
    is_cut = chain[0].start() < 2 or _CUT_OFF.match(text, chain[-1].end())
    if not (is_cut or len(chain) > 2 or any(len(each[0]) >= _LONG for each in chain)):
        return  # Such as PKCS8EncodedKeySpec.
    first, last = chain[0].start(), chain[-1].end()
    start = begun if begun is not None else first if first > REACH else 0
    for found in _RUNS.finditer(text, start, ended or len(text)):
        if found.start() > last + REACH or (not ended and text.find("-----", last, found.start()) >= 0):
            return
        if not (run := found["run"]) or not run.strip("+="):
            continue
        if found.start() < last:
            is_secret = len(run) >= _SHORT or (begun is None and found.start() < 2)
        else:  # The last line may be of any length.
            is_secret = bool(ended or run.endswith("=") or _CUT_OFF.match(text, found.end()))
        if is_secret:
            yield found.span()
