"""From a user's table to holdout, scored rows and exploration rows."""
