"""Several workers, each on one item in a worktree of its own, and what becomes of a finished item."""
