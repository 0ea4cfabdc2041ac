"""What differs between Claude Code, Codex and any other agent."""
