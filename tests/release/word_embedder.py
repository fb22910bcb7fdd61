"""An embedder whose vectors are small enough to commit, and the same in every release."""

import math
import re
import zlib

DIMENSIONS = 64


class WordEmbedder:
    """Counts words. "Canoe" means "kayak", which only a search by vector can tell."""

    name = "words"

    def embed_query(self, text, timeout_seconds):
        counts = [0] * DIMENSIONS
        for word in re.findall(r"\w+", text.lower().replace("canoe", "kayak")) or [""]:
            counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
        return [count / math.hypot(*counts) for count in counts]

    def embed_documents(self, texts, timeout_seconds):
        return [self.embed_query(text, timeout_seconds) for text in texts]
