"""What runs on the other machine: on Python 3.9 or later, with the standard library alone."""
