"""Scores an extractor on labelled conversations."""
