"""An embedder that keeps all that it was sent."""

import uuid

from twotier.errors import EmbedderUnavailable


class RecordingEmbedder:
    """A model that no other test has used. It fails any call that holds the text `refuses`."""

    def __init__(self, embedder):
        self.name = f"recording-{uuid.uuid4()}"
        self.calls = []
        self.refuses = None
        self._embedder = embedder

    def embed_query(self, text, timeout_seconds):
        return self.embed_documents([text], timeout_seconds)[0]

    def embed_documents(self, texts, timeout_seconds):
        self.calls.append(list(texts))
        if self.refuses in texts:
            raise EmbedderUnavailable("The embedder is not answering.")
        return self._embedder.embed_documents(texts, timeout_seconds)

    @property
    def sent(self):
        return "\n".join(text for call in self.calls for text in call)
