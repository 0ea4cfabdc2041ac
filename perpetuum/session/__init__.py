"""The first driver: the hooks of a host's session."""
