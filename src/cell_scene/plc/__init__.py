"""Talks to PLCs: reads PackML and writes permits. Unlike the core it has threads and a clock; the bridge runs it."""
