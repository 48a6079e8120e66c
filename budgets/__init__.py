"""Prices, and reserving, charging and releasing over a tree. Pure, in integers."""
