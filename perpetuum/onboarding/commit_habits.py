"""What the owner's hooks and history ask of a commit."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from perpetuum.ratchet.conventions import commitlint_config, recent_messages
from perpetuum.ratchet.git import Git
from perpetuum.system.files import read_tail

HOOK_BYTES = 200_000
_HANDS_OVER = {
    r"pre[-_]commit.*\.pre-commit-config|pre-commit run|prek\b": (".pre-commit-config.yaml",),
    "lefthook": ("lefthook.y*ml", ".lefthook.y*ml"),
    "lint-staged": (".lintstagedrc*", "lint-staged.config.*"),
}


def hooks_text(root: Path, event: str) -> str:
    """Of the hooks that are installed, and of the settings of the programs that they hand over to."""
    text = ""
    for line in Git(root).hooks(event):
        with suppress(ValueError, IndexError):
            file = root / shlex.split(line)[0]
            husky = [file.parent.with_name(event)] if file.parent.name == "_" else []
            text += "\n".join((line, *map(_without_comments, (file, *husky)), ""))
    for sign, patterns in _HANDS_OVER.items():
        if re.search(sign, text, re.DOTALL):
            text += "".join(_without_comments(file) for pattern in patterns for file in root.glob(pattern))
    if "lint-staged" in text:
        text += "".join(re.findall(r'(?s)"lint-staged"\s*:\s*\{.*?\n\s*\}', _without_comments(root / "package.json")))
    return text


def reason_to_sign_off(root: Path) -> str | None:
    asks = r"(?i)signed-off-by|\bdco\b"
    if re.search(asks, hooks_text(root, "commit-msg") + commitlint_config(root)) or (root / ".github/dco.yml").exists():
        return "your hooks or their rules ask for it"
    signed = [bool(re.search(r"(?m)^Signed-off-by: ", message)) for message in recent_messages(root)]
    return "most recent commits have it" if sum(signed) > len(signed) / 2 else None


def _without_comments(file: Path) -> str:
    with suppress(OSError):
        return re.sub(r"(?m)(?:^|\s)#.*", "", read_tail(file, HOOK_BYTES))
    return ""
