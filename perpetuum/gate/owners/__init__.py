"""The second rule: the owner's tests pass as the owner left them."""
