"""The last step of every view: no terminal escape, no key and no notification address gets past it."""

import os
import re
from typing import Any

from perpetuum.core.contract import Settings
from perpetuum.core.patterns import pattern
from perpetuum.core.text import clip, printable, redact

# Parts of an address that are worth hiding alone. A plain word, such as a topic, would blot out ordinary text.
_TOKEN = pattern(r"(?=.*\d)(?=.*[A-Za-z]).{8,}|.{16,}")
_ADDRESS_IN_SHELL = pattern(r"\w+://[^\s'\"]*[^\s'\";|&)`]")


class Censor:
    def __init__(self, settings: Settings | None = None) -> None:
        addresses = []
        if settings:
            addresses = [*settings.notify, *_ADDRESS_IN_SHELL.findall(settings.notify_command or "")]
        parts = (part for address in addresses for part in re.split(r"[/:@?&=#,;|()<>`\s]", address))
        webhook_secret = os.environ.get("PERPETUUM_WEBHOOK_SECRET", "")
        secrets = {*addresses, *filter(_TOKEN.fullmatch, parts), webhook_secret}
        self._secrets = sorted((secret for secret in secrets if len(secret) >= 8), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        text = printable(text)
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return redact(text)

    def line(self, text: str, size: int = 200) -> str:
        return clip(" ".join(self(text[: size * 20]).split()), size)

    def data(self, value: Any) -> Any:
        """Every string inside a value that is bound for JSON."""
        if isinstance(value, dict):
            return {key: self.data(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(each) for each in value]
        return self(value) if isinstance(value, str) else value
