"""Hulls and convex pieces."""
