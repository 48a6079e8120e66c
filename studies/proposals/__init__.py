"""Hypotheses and branches, their approval, and the rules that end a branch."""
