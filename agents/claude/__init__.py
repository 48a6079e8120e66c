"""The Claude Code CLI, headless."""
