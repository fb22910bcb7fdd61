"""Runs in mem0's environment: `peer.py serve URL`, or `peer.py cold URL USER QUERY`."""

import json
import logging
import sys
import time
from types import SimpleNamespace

from mem0 import Memory


def connect(url):
    logging.getLogger("mem0").setLevel(logging.ERROR)  # it warns that spaCy is missing
    store = {"connection_string": url, "embedding_model_dims": 384, "hnsw": False}
    return Memory.from_config({"vector_store": {"provider": "pgvector", "config": store}})


def serve(url):
    with connect(url) as memory:
        for line in sys.stdin:
            user_id, text, vector, limit = json.loads(line)
            memory.embedding_model = SimpleNamespace(embed=lambda *_, vector=vector: vector)
            start = time.perf_counter()
            found = memory.search(text, filters={"user_id": user_id}, top_k=limit)
            seconds = time.perf_counter() - start
            hits = [(hit["memory"], hit["metadata"]["sources"]) for hit in found["results"]]
            print(json.dumps([hits, seconds]), flush=True)


def cold(url, user_id, text):
    with connect(url) as memory:
        found = memory.search(text, filters={"user_id": user_id}, top_k=10)
        print(json.dumps(found["results"]), flush=True)
        sys.stdin.read()  # while its memory is measured


if __name__ == "__main__":
    {"serve": serve, "cold": cold}[sys.argv[1]](*sys.argv[2:])
