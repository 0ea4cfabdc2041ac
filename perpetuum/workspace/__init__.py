"""Where a tree lies on disk."""
