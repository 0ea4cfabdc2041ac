"""What a loop keeps on disk: the journal, the locks and the owner's files."""
