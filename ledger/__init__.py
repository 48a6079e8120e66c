"""The record: a hash chain of nodes, its one write gate, the person's key, verification."""
