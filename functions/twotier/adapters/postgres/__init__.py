"""The store of record. Every write is atomic and safe to repeat.

Every method raises StoreUnavailable when Postgres does not answer.
"""
