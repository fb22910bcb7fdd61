"""Gives passages their vectors, and each embedding model its baseline."""

from __future__ import annotations

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

from twotier.core.extraction.job_run import JobRun
from twotier.errors import EmbedderUnavailable, TwotierError
from twotier.models.basics import UserKey
from twotier.models.recall import Unembedded, Vector
from twotier.ports import Embedder
from twotier.text.secrets import redact

if TYPE_CHECKING:
    from twotier.adapters.postgres.search.vectors import PostgresVectors

logger = logging.getLogger(__name__)

_BATCH = 100
_TRIES_ALONE = 3
_TIMEOUT_SECONDS = 15
_BASELINE_TIMEOUT_SECONDS = 5
_QUERY_TIMEOUT_SECONDS = 5
_SAME_VECTOR = 0.05  # two calls for one text differ by less

# How alike a model finds these is how alike it finds texts that have nothing in common.
UNRELATED_SENTENCES = (
    "The bus was ten minutes late this morning.",
    "Could you pass me the blue stapler?",
    "My neighbour is repainting her fence.",
    "Boil the lentils until they are soft.",
    "Our team lost the final on penalties.",
    "How do I reset the printer?",
    "It should stop snowing by the weekend.",
    "I need to renew my library card.",
    "The rent goes up in the spring.",
    "He plays the trumpet in a small band.",
    "Why do owls hunt at night?",
    "These shoes are half a size too big.",
    "The dentist says that I grind my teeth.",
    "We watched an old film about pirates.",
    "Please send the minutes to everyone who came.",
    "Her son has just learned long division.",
)


class Embedding:
    def __init__(self, vectors: PostgresVectors, embedder: Embedder, *, with_tools: bool) -> None:
        self._vectors = vectors
        self._embedder = embedder
        self._with_tools = with_tools
        self._has_baseline = False
        self._dimensions = 0

    @property
    def model(self) -> str:
        return self._embedder.name

    def ensure_baseline(self, job_run: JobRun) -> None:
        """A failure is only logged: search works without it, and the next job tries again."""
        if self._has_baseline or job_run.allow(_BASELINE_TIMEOUT_SECONDS) <= 0:
            return
        try:
            self._dimensions = self._vectors.baseline_dimensions(self.model)
            if not self._dimensions:
                timeout_seconds = job_run.allow(_BASELINE_TIMEOUT_SECONDS)
                embedded = self._embedder.embed_documents(UNRELATED_SENTENCES, timeout_seconds)
                self._vectors.save_baseline(
                    self.model, embedded, self._as_queries(embedded, job_run)
                )
                self._dimensions = len(embedded[0])
            self._has_baseline = True
        except TwotierError as error:
            logger.warning("baseline_failed", extra={"error": type(error).__name__})

    def _as_queries(self, as_documents: list[Vector], job_run: JobRun) -> list[Vector]:
        """The unrelated sentences' vectors as queries. Empty if the model makes no difference."""

        def embed(text: str) -> Vector:
            return self._embedder.embed_query(text, job_run.allow(_BASELINE_TIMEOUT_SECONDS))

        first = embed(UNRELATED_SENTENCES[0])
        if math.dist(first, as_documents[0]) < _SAME_VECTOR:
            return []
        with ThreadPoolExecutor(8) as pool:
            return [first, *pool.map(embed, UNRELATED_SENTENCES[1:])]

    def embed_missing(self, user: UserKey, job_run: JobRun) -> None:
        model = self._embedder.name
        while (
            missing := self._vectors.missing(user, model, _BATCH, with_tools=self._with_tools)
        ) and job_run.has_time():
            if not job_run.meter.has_room("embedding"):
                return
            self._save(user, missing, job_run)

    def _save(
        self, user: UserKey, passages: list[Unembedded], job_run: JobRun, failures: int = 0
    ) -> None:
        """A call that fails is halved, until the passage at fault is alone. That is set aside."""
        if not job_run.has_time():
            return
        vector_of = None
        with suppress(Exception):  # what fails on any text is raised by the probe
            vector_of = self._embed([passage.text for passage in passages], job_run)
        if vector_of is not None:
            self._vectors.save(user, self.model, {p.id: vector_of[p.text] for p in passages})
            job_run.embedded += sum(bool(passage.text) for passage in passages)
            return
        # More of them each time, since an outage may come and go.
        for _ in range(failures + 1):
            if not job_run.has_time():
                return
            self._embed([UNRELATED_SENTENCES[0]], job_run)
        if half := len(passages) // 2:
            self._save(user, passages[half:], job_run)
            self._save(user, passages[:half], job_run)
        elif failures + 1 < _TRIES_ALONE:
            self._save(user, passages, job_run, failures + 1)
        else:
            logger.warning("embedding_refused")
            blank = {passages[0].id: [0.0] * self._dimensions}
            self._vectors.save(user, self.model, blank, refused=True)
            job_run.failed += 1

    def query(self, user: UserKey, text: str, job_run: JobRun) -> Vector | None:
        """Also embeds what was just learned, so that it can be found. None if that fails."""
        try:
            vector = self._embedder.embed_query(redact(text), job_run.allow(_QUERY_TIMEOUT_SECONDS))
            self.embed_missing(user, job_run)
        except EmbedderUnavailable:
            logger.warning("searching_by_words_only")
            return None
        return vector

    def users_to_reindex(self) -> list[UserKey]:
        """If tool traffic may be embedded by now, first has what was left out count as missing."""
        if self._with_tools:
            self._vectors.drop_blanks(self._embedder.name)
        return self._vectors.users_lacking(self._embedder.name)

    def _embed(self, texts: list[str], job_run: JobRun) -> dict[str, Vector]:
        """An empty text is not sent. It gets a blank, which must be as long as the real vectors."""
        sent = [text for text in dict.fromkeys(texts) if text]
        if not sent and not self._dimensions:
            sent = [UNRELATED_SENTENCES[0]]
        embedded = []
        if sent:
            embedded = self._embedder.embed_documents(sent, job_run.allow(_TIMEOUT_SECONDS))
            job_run.meter.count_call(None, sent, "embedding")
            self._dimensions = len(embedded[0])
        return dict(zip(sent, embedded, strict=True)) | {"": [0.0] * self._dimensions}
