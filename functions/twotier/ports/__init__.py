"""What the core needs from the outside world. The adapters provide it."""
