"""One reader for each way in which a test runner reports its tests."""
