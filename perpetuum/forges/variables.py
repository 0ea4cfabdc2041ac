"""Reads the variables that say where a forge is. No message repeats a value, which may hold a secret."""

import re
from urllib.parse import urlsplit

from perpetuum.core.errors import ForgeTrouble
from perpetuum.execution.tokens import owners_variable
from perpetuum.forges.base import REPOSITORY
from perpetuum.forges.remote import Remote, parse_remote, site_of


def first_set(*names: str) -> str:
    return _first(names)[1]


def url_in(*names: str) -> str:
    name, value = _first(names)
    url = value if "://" in value else f"https://{value}"
    if value and not (site_of(url) and re.fullmatch(r"[!-~]+", url)):
        raise ForgeTrouble(f"{name} is not a web address. Set it to one such as https://git.example.com")
    return site_of(url) + urlsplit(url).path.rstrip("/") if value else ""


def token_in(*names: str) -> str:
    name, value = _first(names)
    if not re.fullmatch(r"[!-~]*", value):
        raise ForgeTrouble(f"{name} holds a space or another character that no token has. Set it to the token alone.")
    return value


def repository_of(remote: Remote, variable: str, fallback: str = "") -> str:
    """`fallback` counts only if the remote is on no server."""
    stated = first_set(variable) or ("" if remote.host else first_set(fallback))
    repository = (parse_remote(stated) if stated else remote).repository
    if not re.fullmatch(REPOSITORY, repository, re.ASCII):
        cause = f"{variable} names" if first_set(variable) else "The remote origin names"
        raise ForgeTrouble(
            f"{cause} no repository. Set {variable} to OWNER/NAME, or give origin the repository's address."
        )
    return repository


def _first(names: tuple[str, ...]) -> tuple[str, str]:
    return next(((name, value) for name in names if (value := owners_variable(name).strip())), ("", ""))
