"""A turn comes in: it goes to Postgres, to its copy in Redis, and to the worker's queue."""
