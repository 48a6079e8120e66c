"""The Codex CLI, through its app-server."""
