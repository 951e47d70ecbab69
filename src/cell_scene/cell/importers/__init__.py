"""Writes cell files from descriptions that a user already has."""
