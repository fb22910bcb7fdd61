"""The local model's vectors, kept in a file between runs, since making them takes minutes."""

import sqlite3

import numpy as np

from twotier.local.embedder import LocalEmbedder


class Embeddings:
    """Embeds each text once. Every system is given these same vectors."""

    name = LocalEmbedder.name

    def __init__(self, path):
        self._embedder = LocalEmbedder()
        self._file = sqlite3.connect(path, timeout=60)
        self._file.execute(
            "CREATE TABLE IF NOT EXISTS vectors (model, text, vector, PRIMARY KEY (model, text))"
        )
        kept = self._file.execute("SELECT text, vector FROM vectors WHERE model = ?", [self.name])
        self._known = {text: np.frombuffer(vector, np.float32) for text, vector in kept}
        self._new = []

    def __call__(self, text):
        if text not in self._known:
            self._known[text] = np.array(self._embedder.embed_query(text, 1), dtype=np.float32)
            self._new.append(text)
        return self._known[text]

    def embed_query(self, text, timeout_seconds):
        return self(text).tolist()

    def embed_documents(self, texts, timeout_seconds):
        return [self(text).tolist() for text in texts]

    def close(self):
        rows = ((self.name, text, self._known[text].tobytes()) for text in self._new)
        with self._file:
            self._file.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)
        self._file.close()
