"""The rules of a loop, with no I/O and no clock."""
