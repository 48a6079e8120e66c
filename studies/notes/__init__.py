"""What people and agents note beside the results: RAID items, comments, questions, decisions."""
