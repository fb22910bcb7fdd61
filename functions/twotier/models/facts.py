"""A fact as it is set, and as it is shown with its sources and history."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag
from pydantic_core import PydanticCustomError

from twotier.models.basics import MAX_FACT_CHARS, FrozenModel
from twotier.models.memories import WITHDRAWN_BY, Source, not_blank

MAX_HISTORY = 100
MAX_SOURCES = 10


def _fits_one_value(items: list[str]) -> list[str]:
    if len(", ".join(items)) > MAX_FACT_CHARS:
        raise PydanticCustomError(
            "too_long", f"is over {MAX_FACT_CHARS:,} characters once joined; send fewer items"
        )
    return items


_Text = Annotated[str, Field(min_length=1, max_length=MAX_FACT_CHARS), AfterValidator(not_blank)]
_Items = Annotated[
    list[_Text], Field(min_length=1, fail_fast=True), AfterValidator(_fits_one_value)
]
NewValue = Annotated[
    Annotated[_Text, Tag("string")] | Annotated[_Items, Tag("list")],
    Discriminator(lambda value: "list" if isinstance(value, list) else "string"),
]


class FactValue(FrozenModel):
    value: str | None = Field(description="A list's items are joined by commas. Null if unset.")
    items: list[str] | None = Field(description="Null unless it is a list.")
    said_at: datetime | None
    ends_at: datetime | None
    sources: list[Source] = Field(description=f"The newest {MAX_SOURCES}. A `PUT` has none.")


class PastValue(FactValue):
    withdrawn_by: Source | None = Field(description=WITHDRAWN_BY)


class FactHistory(FactValue):
    key: str
    history: list[PastValue] = Field(
        description=f"The newest {MAX_HISTORY} values that no longer hold, newest first."
    )
