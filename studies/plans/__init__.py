"""A study's plan, and its seal."""
