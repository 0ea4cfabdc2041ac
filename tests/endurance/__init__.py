"""Each scenario is a module here, whose `run(ground)` asserts what must hold and yields its figures."""

SCENARIOS = ("kills", "workers", "fleet", "month", "iterations", "crowd", "compaction", "limits")
UNAVAILABLE = 77
"""The exit status where the real hosts cannot be installed."""
