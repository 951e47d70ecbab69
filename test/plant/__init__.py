"""A simulated plant that judges the product in closed loop. See docs/development/plant.md."""
