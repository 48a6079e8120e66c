"""Role files, and their loader."""
