"""OpenCode: `opencode acp`, set up so that it asks before every command and every edit."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.turn import Spend, Turn
from perpetuum.execution.sandbox.bounds import scratch
from perpetuum.execution.sandbox.places import place
from perpetuum.hosts.acp.agent import AcpAgent, converse, permitted
from perpetuum.hosts.acp.opencode_stream import DATABASE, OpenCodeStream
from perpetuum.hosts.base import Call
from perpetuum.hosts.rows import Row, parse, part
from perpetuum.system.files import write_atomically
from perpetuum.system.installation import require_extra

PACKAGE = "opencode-ai"
CONFIG = "OPENCODE_CONFIG_CONTENT"
COMMAND = ("opencode", "acp", "--print-logs", "--log-level=ERROR")
READING = dict.fromkeys(("read", "grep", "glob", "list", "external_directory"), "allow")
WORKING = {
    "*": "ask",
    **READING,
    **dict.fromkeys(("todowrite", "todoread", "skill", "lsp"), "allow"),
    # A subagent's request for permission never reaches the client, and the turn hangs.
    **dict.fromkeys(("task", "question", "plan_enter", "plan_exit"), "deny"),
    "bash": "deny",  # Our plugin makes that "ask".
}
JUDGE_VARIABLES = dict.fromkeys(
    (
        "OPENCODE_DISABLE_PROJECT_CONFIG",
        "OPENCODE_DISABLE_CLAUDE_CODE",
        "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    ),
    "1",
)
WRITTEN_HOMES = ("XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
FOR_START = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "20000"}
"""Before it loads a plugin it asks npm for a package, which ours does not need. Offline, that would take minutes."""
PLUGIN = Path(__file__).with_name("opencode_plugin.mjs")
SCHEMA_LINE = b'{\n  "$schema": "https://opencode.ai/config.json",'


class OpenCodeAgent(AcpAgent):
    name = "opencode"

    def __init__(self) -> None:
        super().__init__("opencode acp")

    def require(self) -> None:
        if not shutil.which("opencode"):
            raise Refused(f"`opencode` is not on PATH. Install it with `npm install -g {PACKAGE}`.")
        if parse(os.environ.get(CONFIG) or "{}") is None:
            raise Refused(f"{CONFIG} is no plain JSON object, so perpetuum cannot add its permissions to it.")
        require_extra("acp")

    def describe(
        self, allow: tuple[str, ...], host_args: tuple[str, ...], *, sandbox: bool = False, has_checks: bool = False
    ) -> list[str]:
        return [*permitted(allow, sandbox, has_checks), "The provider that OpenCode is set up with is billed."]

    def run(self, call: Call) -> Turn:
        own = {CONFIG: json.dumps(_config(call)), "OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_PURE": "0"}
        for_start = {name: value for name, value in FOR_START.items() if name not in os.environ}
        own |= for_start | {"PERPETUUM_FOR_START": " ".join(for_start)}
        call = call._replace(env={**call.env, **own, **(JUDGE_VARIABLES if call.role == "judge" else {})})
        line = (*COMMAND, *(() if call.read_only else call.host_args))
        with scratch() as folders, _leaving_settings_unstamped(call):
            if call.is_confined:
                call = call._replace(env={**call.env, **_own_folders(folders.temporary)})
            turn = converse(line, stream := OpenCodeStream(call), (folders.temporary,))
            return replace(turn, spend=stream.final_spend())

    def spent(self, call: Call) -> Spend:
        stream = OpenCodeStream(call)
        stream.read()
        return stream.final_spend()


@contextmanager
def _leaving_settings_unstamped(call: Call) -> Iterator[None]:
    """It adds a line to each of the project's settings files, which would pass for the worker's edit."""
    folders = (each for each in (call.cwd, *call.cwd.parents) if each.is_relative_to(call.root or call.cwd))
    files = (file for each in folders for name in ("", ".opencode/") for file in each.glob(f"{name}opencode.json*"))
    before = {file: file.read_bytes() for file in files if file.is_file()}
    try:
        yield
    finally:
        for file, text in before.items():
            with suppress(OSError):
                if b'"$schema"' not in text and (now := file.read_bytes()).startswith(SCHEMA_LINE):
                    file.write_bytes(text[: text.find(b"{") + 1] + now.removeprefix(SCHEMA_LINE))


def _own_folders(top: Path) -> dict[str, str]:
    """In a sandbox it writes to these, since what it wrote to the owner's would later be run outside."""
    if not (ignored := place("$XDG_CONFIG_HOME/opencode/.gitignore")).exists():  # It would write that at its start.
        write_atomically(ignored, "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n")
    for name in WRITTEN_HOMES:
        (top / name / "opencode").mkdir(parents=True)
        for entry in (each for each in place(f"${name}").glob("*") if each.name != "opencode"):
            (top / name / entry.name).symlink_to(entry)  # The worker's commands get these variables too.
    for name, file in (("XDG_DATA_HOME", "auth.json"), ("XDG_CACHE_HOME", "models.json")):
        if (owners := place(f"${name}/opencode/{file}")).exists():
            (top / name / "opencode" / file).symlink_to(owners)
    return {name: str(top / name) for name in WRITTEN_HOMES} | {"OPENCODE_DB": DATABASE}


def _config(call: Call) -> Row:
    """In an agent with a new name, since a project's settings for any other would outrank ours."""
    owners, name = parse(os.environ.get(CONFIG) or "{}") or {}, f"perpetuum-{os.urandom(4).hex()}"
    agent = {"mode": "primary", "permission": {"*": "deny", **READING} if call.read_only else WORKING}
    return owners | {
        "agent": part(owners, "agent") | {name: agent, "title": {"disable": True}},
        "default_agent": name,
        "plugin": [*(owners.get("plugin") or ()), PLUGIN.as_uri()],
        "experimental": part(owners, "experimental") | {"continue_loop_on_deny": True},
    }
