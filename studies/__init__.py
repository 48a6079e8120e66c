"""Research: plans, data, trials, statistics and proposals. It starts no process."""
