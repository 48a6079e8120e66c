"""Trials: what is counted, what runs, and how it is scored."""
