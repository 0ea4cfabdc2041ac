"""Finds what would stop a loop, and its cure. It changes nothing and calls no model."""
