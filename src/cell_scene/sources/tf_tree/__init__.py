"""Transforms over time, and the poses of the objects that TF tracks."""
