"""Talks to controllers."""
