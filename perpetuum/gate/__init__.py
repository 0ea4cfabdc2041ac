"""Decides whether an attempt may be kept, and whether a claim of completion stands."""
