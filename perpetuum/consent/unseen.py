"""Calls that would take the agent out of sight. They are denied without asking, since no consent makes them work."""

import re

from perpetuum.consent import rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A line that ends in a shell with nothing to run. What Codex then types into it reaches no hook.
OPEN_SHELL = r"(?:^|&&|;)\s*(?:exec |env |\w+=\S* )*(?:\S*/)?(?:ba|z|da|k|fi)?sh(?: +-[ilf]+| +--(?:login|no\w+))*\Z"
LONGEST_LINE = 1000


def unseen(tool: str, given: "dict[str, Any]") -> str | None:
    """Which kind of denial the call gets, if any."""
    if tool == "EnterWorktree" or (tool == "Agent" and given.get("isolation")):
        return "worktree"
    if tool in rules.SHELL_TOOLS and re.search(OPEN_SHELL, str(given.get("command", "")).strip()[-LONGEST_LINE:]):
        return "shell"
    return None
