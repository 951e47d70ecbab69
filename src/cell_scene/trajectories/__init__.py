"""Trajectories as other programs give them, in messages, files and bags, and the way from there to a check."""
