"""The search index, and the queries that read it."""
