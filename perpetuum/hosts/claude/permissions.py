"""Which commands a worker may run in Claude Code, where nobody is there to approve one."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from perpetuum.hosts.rows import Row, parse, part

PROJECT_SETTINGS = ".claude/settings.json"
WHOLE_SHELL = ("Bash", "Bash(*)")
SHELL_SYNTAX = r";&|<>$`(){}\\\n"
"""For a character class."""


def opens_shell(allow: tuple[str, ...]) -> bool:
    return any(rule in WHOLE_SHELL for rule in allow)


def rule_for_command(command: str) -> str:
    """Rules do not reliably match a command with pipes, redirections, expansions or variables before it."""
    plain = re.fullmatch(rf"(git [a-z-]+|[\w./-]+)( [^{SHELL_SYNTAX}]*)?", command.strip())
    return f"Bash({plain[1]} *)" if plain else "Bash"


def rules_for_checks(checks: tuple[str, ...]) -> list[str]:
    """A star in a rule is a wildcard, and no escape makes it match itself. The guard lets such a check through."""
    plain = (check.strip() for check in checks if "*" not in check)
    return ["Bash({})".format(re.sub(r"[\\()]", r"\\\g<0>", check)) for check in plain]


def ignored_rules(folder: Path) -> tuple[str, str] | None:
    """What is wrong, and the cure, if Claude Code will ignore the project's allow rules in `folder`."""
    if not _has_rules(folder):
        top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
        if not _has_rules(top):
            return None
        return (
            f"Claude Code ignores the top folder's {PROJECT_SETTINGS}, because it starts in {folder.relative_to(top)}.",
            "Copy that file there, or give its allow rules with --allow.",
        )
    known = _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
    if part(known, "projects", str(checkout := _main_checkout(folder))).get("hasTrustDialogAccepted"):
        return None
    return (
        f"Claude Code ignores the allow rules in {PROJECT_SETTINGS}, because you have not trusted this repository.",
        f"Open `claude` in {checkout} once and trust it, or give the rules with --allow.",
    )


def _has_rules(folder: Path) -> bool:
    return bool(part(_read(folder / PROJECT_SETTINGS), "permissions").get("allow"))


def _main_checkout(folder: Path) -> Path:
    """A worktree has the trust of the checkout that it was made from, and none of its own."""
    command = ["git", "rev-parse", "--git-common-dir", "--show-toplevel"]
    with suppress(OSError, ValueError):
        common, top = os.fsdecode(subprocess.run(command, cwd=folder, capture_output=True).stdout).splitlines()
        git_dir = (folder / common).resolve()
        return git_dir.parent if git_dir.name == ".git" else Path(top)
    return folder


def _read(file: Path) -> Row:
    with suppress(OSError):
        return parse(file.read_bytes()) or {}
    return {}
