"""What the commands run against a live cell."""
