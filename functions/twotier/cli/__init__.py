"""The `twotier` command."""
