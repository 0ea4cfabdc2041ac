"""What `setup` suggests for each kind of project. Each module has `suggest(found)`."""
