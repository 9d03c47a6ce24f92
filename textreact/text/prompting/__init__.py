"""Render tools, examples and transcripts as prompt text."""
