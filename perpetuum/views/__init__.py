"""Everything the owner reads. Nothing here changes a loop."""
