"""The real dispatcher and merge queue on a simulated clock. Start it with scripts/simulate."""
