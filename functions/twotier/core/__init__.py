"""What twotier does, written against the ports."""
