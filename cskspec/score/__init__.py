"""What a model answers to a case, and by how much."""
