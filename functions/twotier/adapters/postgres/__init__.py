"""Postgres holds the truth: transcripts, facts, memories and their search index."""
