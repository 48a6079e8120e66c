"""`openlab watch`: the tree, live, with keys to steer it."""
