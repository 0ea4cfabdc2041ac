"""Each mode chooses the next unit of work and says when none is left."""
