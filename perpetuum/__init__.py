"""Keeps a coding agent working while its owner is away. The agent proposes and code decides."""

__version__ = "0.1.0"
