"""What both drivers share: the next brief, the end of a turn, and the owner's controls."""
