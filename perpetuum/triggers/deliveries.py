"""The webhook's events, on disk until each has had its cycle."""

import sqlite3
import threading
from pathlib import Path
from typing import Literal

MOST_WAITING = 100
IDS_REMEMBERED = 10_000


class Deliveries:
    """The server's thread adds, and the loop's thread takes."""

    def __init__(self, path: Path, handled: int) -> None:
        path.touch(mode=0o600)
        self._lock = threading.Lock()
        self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
        self._database.execute("PRAGMA synchronous = EXTRA")
        self._database.execute(
            "CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, id TEXT UNIQUE, payload TEXT)"
        )
        self._handled = handled
        self.latest: int = max(handled, self._database.execute("SELECT max(number) FROM events").fetchone()[0] or 0)

    def add(self, delivery_id: str | None, payload: str) -> Literal["stored", "repeated", "full"]:
        with self._lock:
            if self._database.execute("SELECT 1 FROM events WHERE id = ?", (delivery_id,)).fetchone():
                return "repeated"
            if self.latest - self._handled >= MOST_WAITING:
                return "full"
            self._database.execute("INSERT INTO events VALUES (?, ?, ?)", (self.latest + 1, delivery_id, payload))
            self.latest += 1
            return "stored"

    def first_after(self, handled: int) -> tuple[int, str] | None:
        """Of the events up to `handled`, only the ids are kept."""
        with self._lock:
            self._handled, run = handled, self._database.execute
            run("UPDATE events SET payload = NULL WHERE number <= ? AND payload IS NOT NULL", (handled,))
            run("DELETE FROM events WHERE number <= ?", (handled - IDS_REMEMBERED,))
            query = "SELECT number, payload FROM events WHERE payload IS NOT NULL ORDER BY number LIMIT 1"
            row: tuple[int, str] | None = run(query).fetchone()
            return row

    def close(self) -> None:
        with self._lock:
            self._database.close()
