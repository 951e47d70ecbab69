"""The `cell-scene` command: one file for each subcommand."""
