"""The rules of memory, as pure functions. Postgres and `twotier eval` both decide by them."""
