"""The nodes, and what only they use."""
