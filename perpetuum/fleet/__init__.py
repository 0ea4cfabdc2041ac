"""What passes between a loop and the machines of its fleet: ids through Temporal, and all else through git."""
