"""One adapter for each harness: its command line in, one stream of typed events out."""
