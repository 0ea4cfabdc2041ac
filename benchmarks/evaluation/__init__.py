"""One agent on the same tasks once, in a plain loop and under perpetuum. Start it with scripts/evaluate."""
