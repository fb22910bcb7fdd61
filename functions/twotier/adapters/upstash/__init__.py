"""Upstash Redis mirrors each session's window and each user's facts, and counts requests."""
