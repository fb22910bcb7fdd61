"""A whole turn, with twotier calling the chat model."""
