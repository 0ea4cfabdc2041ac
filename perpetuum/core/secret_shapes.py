"""Hides what looks like a key, a token or a password. Every pattern takes time in proportion to the text."""

import re

from perpetuum.core.patterns import pattern
from perpetuum.core.private_keys import without_private_keys

# Its start matches even with no rest, or each "eyJ" in one long word would have that word read again.
_WEB_TOKEN = pattern(r"\beyJ[\w-]{10,}+(?P<rest>\.[\w-]{10,}+\.[\w-]{10,})?")
_ISSUED = pattern(
    r"\b(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|xox[a-z]-[\w-]{10,}|A[KS]IA[0-9A-Z]{16}|AIza[\w-]{30,})"
    r"|(?P<bearer>\bBearer )[\w.~+/=-]{16,}"
    r"|(?P<login>://[^\s:/@]{1,80}:)[^\s/@]{1,200}(?=@)"
)
_ASSIGNED = pattern(
    r"(?P<name>(?i:secret|token|password|passwd|api_?key|access_key|secret_key))(?P<sign>[\"']? ?[=:] ?[\"']?)"
    r"(?=[\w+/=-]{0,200}\d)(?P<value>[\w+/=-]{12,})"
)
_NAME_IN_CODE = pattern(r"[a-z_][a-z\d_]*|[A-Z_][A-Z\d_]*|[A-Za-z][a-z]+\d*(?:[A-Z][a-z]+\d*)+")
_WORD = pattern(r"[A-Z]?[a-z]+|[A-Z]+")
_CONSONANTS = pattern(r"(?i)[^aeiouy]{5}")
_USED = pattern(r"[(\[]|\.[a-z_]{1,40}\b")


def without_secret_shapes(text: str) -> str:
    text = _WEB_TOKEN.sub(lambda found: "[redacted]" if found["rest"] else found[0], without_private_keys(text))
    text = _ISSUED.sub(lambda found: f"{found['bearer'] or found['login'] or ''}[redacted]", text)
    return _ASSIGNED.sub(lambda found: found[0] if _is_code(found) else found.expand(r"\1\2[redacted]"), text)


def _is_code(assigned: re.Match[str]) -> bool:
    """In doubt it is not: people make passwords of words, and a shell takes `TOKEN=some_words_2` as it stands."""
    sign, value, text, end = assigned["sign"], assigned["value"], assigned.string, assigned.end()
    is_used = bool(_USED.match(text, end))
    if sign.endswith(("'", '"')) or not _is_made_of_words(value.removeprefix("="), may_abbreviate=is_used):
        return False
    if is_used or value.startswith("="):
        return True
    is_issued = assigned["name"].lower() not in ("secret", "secret_key", "password", "passwd")
    return is_issued and (sign != "=" or text.startswith((",", ")"), end))


def _is_made_of_words(value: str, *, may_abbreviate: bool) -> bool:
    if len(value) > 60 or not _NAME_IN_CODE.fullmatch(value):
        return False
    words, numbers = _WORD.findall(value), re.findall(r"\d+", value)
    spelled_out = [word for word in words if len(word) > 5 or not may_abbreviate]  # Unlike pbkdf.
    can_be_said = all(len(word) <= 14 and not _CONSONANTS.search(word) for word in spelled_out)
    # A number may end a word, or stand in a short one such as b64decode.
    can_be_said &= not re.search(r"[a-z]{4}\d+[a-z]", value)
    is_joined = "_" in value or not (value.islower() or value.isupper())
    is_short = len(words) <= 5 and len(numbers) <= 2 and all(len(each) <= 3 for each in numbers)
    return is_joined and can_be_said and is_short
