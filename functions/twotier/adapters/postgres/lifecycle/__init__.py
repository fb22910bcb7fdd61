"""Deletes, retention, the archive's table of contents, export and import."""
