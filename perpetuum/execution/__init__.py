"""Runs commands, and finds and ends what they started."""
