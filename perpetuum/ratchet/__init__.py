"""Snapshots, commits and restores. The only user of GitPython."""
