"""What twotier does. It is handed its stores and models, and imports only their types."""
