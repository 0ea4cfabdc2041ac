"""Runs the real Claude Code and Codex from npm against a scripted model.

In a test, use the fixtures of `tests.rig.fixtures`. In a script:

    with loopback_only(), Model(lambda request: Say("hi")) as model, Desk(model) as desk:
        print(desk.claude("hello").stdout)
"""

from tests.rig.desk import Desk, until
from tests.rig.model import Model, Request, in_order
from tests.rig.network import loopback_only
from tests.rig.programs import HOSTS, REPOSITORY
from tests.rig.replies import Broken, Fail, Say, Script, Shell, Silence, Tool
from tests.rig.terminal import ClaudeTerminal, CodexTerminal, Terminal, open_terminal

__all__ = [
    "HOSTS",
    "REPOSITORY",
    "Broken",
    "ClaudeTerminal",
    "CodexTerminal",
    "Desk",
    "Fail",
    "Model",
    "Request",
    "Say",
    "Script",
    "Shell",
    "Silence",
    "Terminal",
    "Tool",
    "in_order",
    "loopback_only",
    "open_terminal",
    "until",
]
