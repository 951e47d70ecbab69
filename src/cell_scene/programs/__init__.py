"""Runs a cell's plan offline."""
