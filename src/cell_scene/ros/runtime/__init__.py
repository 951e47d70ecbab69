"""Threads, inboxes, services and clocks that all nodes share."""
