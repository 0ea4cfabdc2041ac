"""GitHub and Gitea: their issues and pull requests."""
