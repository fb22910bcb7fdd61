"""Pure functions of text, shared by the core and the adapters."""
