"""Moves to another embedding model. Its vectors go beside the old ones, which go on serving."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from twotier.core.extraction.embedding import Embedding
from twotier.core.extraction.job_run import JobRun
from twotier.errors import Unavailable

if TYPE_CHECKING:
    from twotier.adapters.postgres.search.vectors import PostgresVectors


@dataclass(frozen=True)
class Progress:
    users_done: int
    users: int
    passages: int


class Reindex:
    def __init__(self, vectors: PostgresVectors, embedding: Embedding, model: str) -> None:
        self._vectors = vectors
        self._embedding = embedding
        self._model = model

    def fill(self, attempts: int) -> Iterator[Progress]:
        """Embeds whatever lacks a vector. Each batch is saved, so a new run resumes by itself."""
        # A bulk job is bound to meet the provider's rate limit.
        patiently = Retrying(
            retry=retry_if_exception_type(Unavailable),
            wait=wait_exponential(max=60),
            stop=stop_after_attempt(attempts),
            reraise=True,
        )
        users = self._embedding.users_to_reindex()
        job_run = JobRun(deadline=float("inf"))
        self._embedding.ensure_baseline(job_run)
        for done, user in enumerate(users, 1):
            patiently(self._embedding.embed_missing, user, job_run)
            yield Progress(done, len(users), job_run.embedded)

    def prune(self) -> int:
        model = self._model
        return sum(
            self._vectors.prune(user, model) for user in self._vectors.users_with_others(model)
        )
