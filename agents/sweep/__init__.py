"""An agent with no model, which walks the values that a branch declares."""
