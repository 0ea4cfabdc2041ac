"""Adds what OpenCode keeps out of the protocol: its retries, and the tokens of any request but the last."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from perpetuum.core.turn import Spend
from perpetuum.execution.sandbox.places import place
from perpetuum.hosts.acp.stream import AcpStream
from perpetuum.hosts.outages import classify
from perpetuum.system.files import read_tail

DATABASE = "opencode.db"
TOTALS = """
select sum(tokens_input + tokens_output + tokens_reasoning + tokens_cache_read + tokens_cache_write), sum(cost)
from session where ? in (id, parent_id)
"""
RETRIED = re.compile(r'message="stream error".* small=false .*error\.error="((?:[^"\\]|\\.)*)"')
LOG_BYTES = 16 * 1024
LARGEST = "select max(json_extract(data, '$.tokens.total')) from message where session_id = ?"
FIRST_REQUEST_TOKENS = 10_000
"""About its own prompt, its tools and a brief."""


class OpenCodeStream(AcpStream):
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

    def final_spend(self) -> Spend:
        """It stores a request only once its tools have run. One that was cut off counts as much as the largest."""
        if not self.calling_tools:
            return self.spend
        (largest,) = self._ask(LARGEST) or (None,)
        tokens = largest or FIRST_REQUEST_TOKENS
        known = self.spend
        cost = known.cost_usd * tokens / known.tokens if known.cost_usd and known.tokens else None
        return known + Spend(tokens=tokens, cost_usd=cost)

    def _stored_spend(self) -> Spend | None:
        tokens, cost = self._ask(TOTALS) or (None, None)
        return Spend(tokens=tokens, cost_usd=cost or None) if tokens else None

    def _ask(self, query: str) -> Any:
        env = {"XDG_DATA_HOME": str(place("$XDG_DATA_HOME")), "OPENCODE_DB": os.environ.get("OPENCODE_DB") or DATABASE}
        env |= self.call.env
        database = Path(env["XDG_DATA_HOME"], "opencode", env["OPENCODE_DB"]).absolute()
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", 0.1, uri=True)) as db:
            return db.execute(query, (self.session,)).fetchone()
        return None

    def _read_log(self) -> None:
        with suppress(OSError):
            before, self._log_size = self._log_size, self.errors.stat().st_size
            added = min(self._log_size - before, LOG_BYTES)
            if added > 0 and (errors := RETRIED.findall(read_tail(self.errors, added))):
                self.retrying = classify(errors[-1], self.call.clock.now(), "overloaded")
                self.announce(f"Retrying after: {errors[-1]}")
