"""Moves a guest's rows to a user. Migration 0024 gives the outline."""
