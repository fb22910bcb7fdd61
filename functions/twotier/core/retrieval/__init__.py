"""What a model is given: recall, the token budget, and the block of text."""
