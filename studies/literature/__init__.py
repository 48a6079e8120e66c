"""Literature reviews: searches, sources, screening, and quotes checked against their page."""
