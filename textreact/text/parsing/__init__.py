"""Parse a model's reply into a thought, actions or an answer."""
