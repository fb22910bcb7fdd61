"""What has several implementations. The core names any other store by its adapter's class.

A call to a model is one attempt that ends within `timeout_seconds`; callers own the retries.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from twotier.models.basics import UserKey
from twotier.models.chat import Completion, Prompt
from twotier.models.extraction import Extraction, ExtractionRequest
from twotier.models.jobs import Job
from twotier.models.recall import Query, SearchResult, Vector


class Embedder(Protocol):
    """Gives unit vectors, or raises EmbedderUnavailable. Text that is too long is cut."""

    @property
    def name(self) -> str:
        """Stored with each vector. Vectors compare only if their names are equal."""

    def embed_query(self, text: str, timeout_seconds: float) -> Vector: ...

    def embed_documents(self, texts: Sequence[str], timeout_seconds: float) -> list[Vector]: ...


class ChatModel(Protocol):
    """Gives text that is not blank, or raises ModelFailed."""

    @property
    def name(self) -> str: ...

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion: ...

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        """Yields text as it is written, then the whole."""


class StructuredModel(Protocol):
    @property
    def name(self) -> str: ...

    def complete_json(
        self, system: str, user: str, schema: dict[str, Any], timeout_seconds: float
    ) -> Completion:
        """Gives a finished answer. A cut-off or refused one raises BadModelOutput."""


class Extractor(Protocol):
    @property
    def name(self) -> str: ...

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        """Raises ModelFailed. Finding nothing is a result; a failure never looks like one."""


class Queue(Protocol):
    """Every method raises QueueUnavailable when SQS does not answer."""

    def send(self, job: Job) -> None: ...

    def retry_in(self, receipt: str, seconds: int) -> None:
        """Has a received job delivered again sooner than its visibility timeout would."""

    def redrive(self, limit: int) -> int:
        """Moves dead-lettered jobs back to the queue, and counts them."""


class Search(Protocol):
    def search(self, user: UserKey, query: Query) -> SearchResult: ...
