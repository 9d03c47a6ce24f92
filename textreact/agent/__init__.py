"""The agent: its graph, step limits, approval and results."""
