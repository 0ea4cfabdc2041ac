"""What counts as a yes wherever one allows something. Anything more than a plain yes is none."""

import re

_YES = r"y|yes|yep|yeah|ok|okay|sure|allow(ed| it)?|(i )?approved?|granted|go (ahead|on)|do it|proceed|lgtm|looks good"
_NO = r"n|no|nope|never|not now|not yet|den(y|ied)|declined?|reject(ed)?|refused?|don['’]?t|do not"
_COURTESY = r"please|thanks|thank you|once"


def is_yes(text: str) -> bool:
    return _says_only(_YES, text)


def is_yes_to_a_start(text: str) -> bool:
    return _says_only(rf"{_YES}|go|(start|run)( it)?", text)


def is_no(text: str) -> bool:
    """A reason may follow a no, since a wrong no costs little. "No problem" is not one."""
    reasoned = re.match(rf"({_NO})\s*[,.;:!–—-]", text.casefold()) and not re.search(rf"\b({_YES})\b", _plain(text))
    return bool(reasoned) or _says_only(_NO, text)


def _says_only(words: str, text: str) -> bool:
    return bool(re.fullmatch(rf"(please )?({words})( ({words}|{_COURTESY}))*", _plain(text)))


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[.,!]", " ", text.casefold()).split())
