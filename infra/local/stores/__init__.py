"""A real Postgres, and a real Valkey behind Upstash's protocol."""
