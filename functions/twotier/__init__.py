"""Memory for chat apps and agents."""
