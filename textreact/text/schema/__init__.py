"""Inspect JSON schemas, and coerce values to them."""
