"""A competition as MLE-bench lays one out: its folder, the rule that selects, the submission."""
