"""The `openlab` command: parse, call an operation, render."""
