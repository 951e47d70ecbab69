"""Mesh files in, triangles in metres out."""
