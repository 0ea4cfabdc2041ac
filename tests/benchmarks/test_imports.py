"""What a hook imports is most of its time, and unlike time it is the same on a busy machine."""

import sys

from benchmarks.bench import Bench
from benchmarks.session import Session

NEEDED = {"pydantic", "git", "filelock", "minijinja"}
HEAVY = {"aiohttp", "click", "junitparser", "markdown_it", "pathspec", "pygal", "pytest", "rich", "tenacity", "textual"}


def test_a_stop_hook_that_commits_loads_nothing_heavy(tmp_path):
    bench, log, python = Bench(tmp_path, 1, small=True), tmp_path / "imports", tmp_path / "python"
    session = Session(bench, bench.repository())
    session.start("--check", "true")
    python.write_text(f"#!/bin/sh\nexec '{sys.executable}' -X importtime \"$@\" 2>'{log}'\n")
    python.chmod(0o755)
    bench.environment["PERPETUUM_PYTHON"] = str(python)
    session.turn()
    imported = {line.rpartition("|")[2].strip() for line in log.read_text().splitlines()}
    assert imported & (NEEDED | HEAVY) == NEEDED
