"""The board in a browser: on loopback, and only for whoever holds its address."""
