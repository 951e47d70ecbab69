"""A loaded cell as plain, frozen data."""
