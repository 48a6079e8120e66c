"""Rows beyond the research rows: looks at the holdout, extensions of it, and predictions."""
