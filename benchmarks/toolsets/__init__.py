"""Toolsets of invented facts, each with `TOOLS` and sixteen `QUESTIONS`.

The tools' names, parameters and docstrings are benchmark data: the model sees them, and some names
are deliberately uninformative. Changing them invalidates earlier measurements.
"""
