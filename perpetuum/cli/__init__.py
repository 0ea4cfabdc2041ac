"""The commands: one parser and one help text for the shell and both hosts."""
