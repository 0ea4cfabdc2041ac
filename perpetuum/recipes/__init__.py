"""Recipes: ready-made tasks and settings, as data."""
