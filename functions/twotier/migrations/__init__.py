"""Numbered, forward-only SQL. A released file is never edited."""
