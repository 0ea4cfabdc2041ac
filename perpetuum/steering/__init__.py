"""The Markdown files and the commands through which the owner steers a loop."""
