"""What every vendor's embedder does: mark and cut the texts, batch them, and check the vectors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Literal

from twotier.adapters.providers.deadline_http import Deadline
from twotier.adapters.providers.model_failures import Service
from twotier.errors import BadModelOutput, EmbedderUnavailable, ModelFailed
from twotier.models.recall import Vector
from twotier.settings import MAX_DIMENSIONS

Role = Literal["query", "document"]

GEMINI_PREFIXES: dict[Role, str] = {
    "query": "task: search result | query: ",
    "document": "title: none | text: ",
}


class BatchEmbedder(ABC):
    def __init__(
        self,
        service: Service,
        dimensions: int | None,
        *,
        batch_texts: int,
        max_bytes: int,
        prefixes: dict[Role, str] | None = None,
        calls_at_once: int = 1,
    ) -> None:
        """A token is at least one byte of UTF-8, so a limit in tokens is safe as `max_bytes`."""
        self._service = service
        self._dimensions = dimensions
        self._batch_texts = batch_texts
        self._max_bytes = max_bytes
        self._prefixes = prefixes or {}
        self._calls_at_once = calls_at_once

    @abstractmethod
    def _call(self, timeout_seconds: float) -> AbstractContextManager[Deadline]:
        """Turns the SDK's errors into ModelFailed."""

    @abstractmethod
    def _request(self, texts: list[str], role: Role) -> list[list[float]]: ...

    def embed_query(self, text: str, timeout_seconds: float) -> Vector:
        return self._embed([text], "query", timeout_seconds)[0]

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]:
        return self._embed(texts, "document", timeout_seconds)

    def _embed(self, texts: Sequence[str], role: Role, timeout_seconds: float) -> list[Vector]:
        sent, size = [self._sendable(text, role) for text in texts], self._batch_texts
        batches = [sent[start : start + size] for start in range(0, len(sent), size)]
        try:
            with self._call(timeout_seconds) as deadline:
                embed = partial(self._embed_batch, role=role, deadline=deadline)
                with ThreadPoolExecutor(self._calls_at_once) as pool:
                    answers = (pool.map if len(batches) > 1 else map)(embed, batches)
                    return [vector for answer in answers for vector in answer]
        except BadModelOutput as error:
            raise EmbedderUnavailable(
                f"{error} If every text fails, check {self._service.option_settings}."
            ) from error
        except ModelFailed as error:
            raise EmbedderUnavailable(str(error)) from error

    def _sendable(self, text: str, role: Role) -> str:
        whole = self._prefixes.get(role, "") + (text.strip() or "(empty)")
        return whole.encode(errors="replace")[: self._max_bytes].decode(errors="ignore")

    def _embed_batch(self, texts: list[str], role: Role, deadline: Deadline) -> list[Vector]:
        try:
            vectors = [self._unit(v) for v in deadline.run(lambda: self._request(texts, role))]
        except (AttributeError, LookupError, TypeError):  # JSON of another shape
            raise self._service.unreadable() from None
        if len(vectors) != len(texts):
            raise self._service.unreadable()
        return vectors

    def _unit(self, vector: list[float]) -> Vector:
        model, size = self._service.model, len(vector)
        length = math.hypot(*vector)
        if not 0 < length < math.inf:
            raise EmbedderUnavailable(f"{model} gave a zero or non-finite vector. Try again.")
        if size > MAX_DIMENSIONS:
            raise EmbedderUnavailable(
                f"{model} gave {size} dimensions, and at most {MAX_DIMENSIONS} can be stored. Ask "
                "for fewer with TWOTIER_EMBEDDING_DIMENSIONS, or choose another model."
            )
        if self._dimensions not in (None, size):
            raise EmbedderUnavailable(
                f"{model} gave {size} dimensions, not {self._dimensions}. "
                f"Set TWOTIER_EMBEDDING_DIMENSIONS to {size}."
            )
        return [value / length for value in vector]
