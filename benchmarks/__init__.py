"""Each speed target beside its yardstick, through the real entry points. Start it with scripts/benchmark."""
