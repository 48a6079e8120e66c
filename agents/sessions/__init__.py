"""The CLIs' own session files, and the sessions that the person starts by hand."""
