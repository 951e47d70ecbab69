"""Resolves one module or carrier type, whatever cell it stands in."""
