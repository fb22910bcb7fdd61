"""The shapes that cross the API, the queue and the ports."""
