"""Openlab: research agents as one tree under one budget, on a ledger that they cannot bend."""

__version__ = "0.1.0"
