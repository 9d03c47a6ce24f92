"""Produce one valid reply for a history, for every front end and style."""
