"""`--report`: one HTML file that loads nothing and runs no script."""
