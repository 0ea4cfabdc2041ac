"""Hands work over as pull requests."""
