"""Reads server-sent events."""

import json


def events_of(response):
    """Yields (name, data) as each arrives, from a streamed httpx response."""
    assert response.status_code == 200, response.read()
    assert response.headers["content-type"].startswith("text/event-stream")
    for line in response.iter_lines():
        field, _, value = line.partition(": ")
        if field == "event":
            name = value
        elif field == "data":
            yield name, json.loads(value)
