"""What starts the next cycle of a loop that waits between cycles."""
