"""The search index. Every method raises StoreUnavailable when Postgres does not answer."""

from collections.abc import Mapping
from typing import Protocol

from twotier.models.basics import UserKey
from twotier.models.recall import Hit, Query, Survey, Unembedded, Vector


class Search(Protocol):
    def search(self, user: UserKey, query: Query) -> list[Hit]:
        """The best hits, as many as exist up to `top_k`, in one round trip."""

    def survey(self, user: UserKey, query: Query, session_id: str | None) -> Survey:
        """Searches for a context, in one round trip.

        Leaves out the session's window and whatever is plainly irrelevant. The session's latest
        messages fill in for a vague or empty query.
        """


class Vectors(Protocol):
    def missing(self, user: UserKey, model: str, limit: int) -> list[Unembedded]: ...

    def save(self, user: UserKey, model: str, vectors: Mapping[int, Vector]) -> None:
        """Safe to repeat. A passage that was deleted meanwhile is passed over."""


class ModelChange(Protocol):
    def users_lacking(self, model: str) -> list[UserKey]:
        """The most recently active first."""

    def users_with_others(self, model: str) -> list[UserKey]: ...

    def prune(self, user: UserKey, model: str) -> int:
        """Deletes and counts the other models' vectors, unless `model` still lacks some."""
