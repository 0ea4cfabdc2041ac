"""A real loop on a throw-away project, with a scripted agent."""
