"""One snapshot as the bodies around one robot."""
