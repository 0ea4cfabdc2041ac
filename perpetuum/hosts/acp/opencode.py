"""OpenCode: `opencode acp`, set up so that it asks before every command and every edit."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from perpetuum.core.errors import Refused
from perpetuum.core.turn import Spend, Turn
from perpetuum.execution.sandbox.bounds import scratch
from perpetuum.execution.sandbox.places import place
from perpetuum.hosts.acp.agent import AcpAgent, converse, permitted
from perpetuum.hosts.acp.stream import AcpStream
from perpetuum.hosts.base import Call
from perpetuum.hosts.outages import classify
from perpetuum.hosts.rows import Row, parse, part
from perpetuum.system.files import read_tail, write_atomically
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
DATABASE = "opencode.db"
TOTALS = """
select sum(tokens_input + tokens_output + tokens_reasoning + tokens_cache_read + tokens_cache_write), sum(cost)
from session where ? in (id, parent_id)
"""
RETRIED = re.compile(r'message="stream error".* small=false .*error\.error="((?:[^"\\]|\\.)*)"')
LOG_BYTES = 16 * 1024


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
        own = {CONFIG: json.dumps(_config(call)), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        call = call._replace(env={**call.env, **own, **(JUDGE_VARIABLES if call.role == "judge" else {})})
        line = (*COMMAND, *(() if call.read_only else call.host_args))
        if not call.is_confined:
            return converse(line, _OpenCodeStream(call))
        with scratch() as folders:
            call = call._replace(env={**call.env, **_own_folders(folders.temporary)})
            return converse(line, _OpenCodeStream(call), (folders.temporary,))

    def spent(self, call: Call) -> Spend:
        stream = _OpenCodeStream(call)
        stream.read()
        return stream.spend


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
        "experimental": part(owners, "experimental") | {"continue_loop_on_deny": True},
    }


class _OpenCodeStream(AcpStream):
    """The protocol shows neither its retries nor the tokens of any request but the last."""

    _log_size = 0

    def read(self) -> bool:
        before, active = self.spend, super().read()
        stored = self._stored_spend() or before
        self.spend = Spend(
            tokens=max(self.spend.tokens or 0, stored.tokens or 0) or None,
            cost_usd=max((each for each in (self.spend.cost_usd, stored.cost_usd) if each is not None), default=None),
        )
        if active:
            self.retrying = None
        self._read_log()
        return active

    def _stored_spend(self) -> Spend | None:
        env = {"XDG_DATA_HOME": str(place("$XDG_DATA_HOME")), "OPENCODE_DB": os.environ.get("OPENCODE_DB") or DATABASE}
        env |= self.call.env
        database = Path(env["XDG_DATA_HOME"], "opencode", env["OPENCODE_DB"]).absolute()
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", 0.1, uri=True)) as db:
            tokens, cost = db.execute(TOTALS, (self.session,)).fetchone()
            return Spend(tokens=tokens, cost_usd=cost) if tokens else None
        return None

    def _read_log(self) -> None:
        with suppress(OSError):
            before, self._log_size = self._log_size, self.errors.stat().st_size
            added = min(self._log_size - before, LOG_BYTES)
            if added > 0 and (errors := RETRIED.findall(read_tail(self.errors, added))):
                self.retrying = classify(errors[-1], self.call.clock.now(), "overloaded")
                self.announce(f"Retrying after: {errors[-1]}")
