"""The HTTP API: its routes, request bodies and error replies."""
