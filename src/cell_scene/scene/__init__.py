"""Observations in, snapshots out: where each joint and object is, what carries it, and whether to trust that."""
