"""The second driver: a fresh agent process for each turn."""
