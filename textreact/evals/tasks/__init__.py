"""The tasks that `compare` runs."""
