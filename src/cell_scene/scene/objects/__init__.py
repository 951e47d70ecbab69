"""Where each object is, how well that is known, and how long it stays known."""
