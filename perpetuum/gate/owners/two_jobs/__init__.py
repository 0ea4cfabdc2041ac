"""Files that hold both code and tests, or both a project's settings and its checks'. Only the second part goes back."""
