"""Where code runs: bubblewrap, snapshots, agents' copies, and compute."""
