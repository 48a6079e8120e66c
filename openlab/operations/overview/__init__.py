"""Views of the whole workspace: status, context and explain."""
