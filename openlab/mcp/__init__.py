"""The operations as MCP tools: served in the supervisor, reached through a thin relay."""
