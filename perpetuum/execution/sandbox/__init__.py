"""`--sandbox`: the bounds that every sandbox is given, and `srt`, which confines all that is not a host's agent."""
