"""A loop's side of a job: sending it, watching it, and taking in its result."""
