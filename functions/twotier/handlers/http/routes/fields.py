"""Parameters and replies that several routes have in common."""

from datetime import UTC, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from aws_lambda_powertools.event_handler.openapi.params import Path, Query
from pydantic import AfterValidator, Field

from twotier.handlers.http.request import log_degraded
from twotier.models.basics import MAX_ITEMS, MAX_TOP_K, Degraded, FrozenModel
from twotier.models.ids import ID_RULE, KEY_PATTERN, from_segment
from twotier.models.memories import Counts
from twotier.models.recall import Kind

PREVIEW = "/delete-preview"


def zone(name: str | None) -> tzinfo:
    return ZoneInfo(name) if name else UTC


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError("is not an IANA time zone; use a name such as Europe/Lisbon") from None
    return name


_IN_PATH = f"It {ID_RULE}. Percent-encode it. If it holds % ? or +, send `.b64.` and its base64url."
PathId = Annotated[str, AfterValidator(from_segment), Path(description=_IN_PATH)]
PathKey = Annotated[str, Path(pattern=KEY_PATTERN)]
Limit = Annotated[int, Query(ge=1, le=MAX_ITEMS)]
Cursor = Annotated[str | None, Query(description="The `next_cursor` of the page before.")]

Timezone = Annotated[str, Field(max_length=64), AfterValidator(_known_zone)]
TopK = Annotated[int, Field(ge=1, le=MAX_TOP_K, strict=True)]
RecallLimit = Annotated[
    int,
    Field(
        ge=0,
        le=MAX_TOP_K,
        strict=True,
        description="The most to recall; 0 skips the search. Unset, relevance and room decide.",
    ),
]
Kinds = Annotated[list[Kind], Field(min_length=1, max_length=2)]
MaxTokens = Annotated[int, Field(ge=1, le=200_000, strict=True)]


class Deleted(Counts):
    """How much was deleted, with what had been learned only from it."""

    degraded: list[Degraded]

    @classmethod
    def of(cls, counts: Counts, degraded: list[Degraded]) -> "Deleted":
        return cls(**dict(counts), degraded=log_degraded(degraded))


class Stored(FrozenModel):
    ids: list[str] = Field(description="One for each input, in order.")
    degraded: list[Degraded]
