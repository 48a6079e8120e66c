"""Benchmarks. Each measures Openlab beside a peer in the same run, and reports the ratio."""
