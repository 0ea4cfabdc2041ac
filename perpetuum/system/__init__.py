"""The machine: processes, files and time."""
