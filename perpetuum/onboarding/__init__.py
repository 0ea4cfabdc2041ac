"""Getting a project started: its settings file, and a plan from documents that it already has."""
