"""The Trio daemon: it owns the socket, the tree of agents, and every process."""
