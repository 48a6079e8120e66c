"""A small network for 8 by 8 images of digits."""
