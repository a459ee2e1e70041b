"""The gr-e2e command: one module for each subcommand."""
