"""Messages, and the sessions that hold them."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from twotier.models.basics import (
    INDEX_AT_ONCE_BYTES,
    MAX_TEXT_CHARS,
    Degraded,
    FrozenModel,
    Id,
    Input,
    Time,
    UserKey,
    digest,
)
from twotier.models.memories import not_blank
from twotier.models.merges import Forwarding
from twotier.models.scopes import MergedMetadata, Metadata

Role = Literal["user", "assistant", "tool", "system"]
Keep = Literal["all", "transcript", "window"]
# It always comes from a JSON parser. pydantic's JsonValue would check each element again, slowly.
Json = Any
Label = Annotated[str, Field(min_length=1, max_length=256)]
Title = Annotated[str, Field(max_length=1_000), AfterValidator(not_blank)]


class TextPart(Input):
    type: Literal["text"] = "text"
    text: str


class ToolCall(Input):
    type: Literal["tool_call"] = "tool_call"
    id: Label
    name: Label
    input: Json


class ToolResult(Input):
    type: Literal["tool_result"] = "tool_result"
    id: Label
    output: Json


class FilePart(Input):
    type: Literal["file"] = "file"
    media_type: Label
    name: Label | None = None
    url: str | None = None


Part = Annotated[TextPart | ToolCall | ToolResult | FilePart, Field(discriminator="type")]
Parts = Annotated[list[Part], Field(fail_fast=True)]
Content = Annotated[
    Annotated[str, Tag("string")] | Annotated[Parts, Tag("parts")],
    # Choosing the branch up front keeps a validation error to the one that the caller meant.
    Discriminator(lambda value: "parts" if isinstance(value, list) else "string"),
]


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def parts_of(content: Content) -> list[Part]:
    return [TextPart(text=content)] if isinstance(content, str) else content


def is_blank(content: Content) -> bool:
    return all(isinstance(part, TextPart) and not part.text.strip() for part in parts_of(content))


def text_of(content: Content) -> str:
    """Everything in a message that is worth searching or showing to a model."""
    return "\n".join(text for part in parts_of(content) for text in _texts(part) if text)


def stretches_of(role: Role, content: Content) -> Iterator[tuple[int, int, bool]]:
    """Splits `text_of` into words and tool traffic. Gives each start, end, and `is_tool`."""
    start = 0
    for is_tool, run in groupby(
        parts_of(content), lambda part: role == "tool" or isinstance(part, ToolCall | ToolResult)
    ):
        if text := text_of(list(run)):
            yield start, start + len(text), is_tool
            start += len(text) + 1


def bytes_to_index(contents: Iterable[Content]) -> int:
    """A tool's call or result counts for more than its text, since it can start two passages."""
    return sum(
        len(text_of(content).encode())
        + 200 * sum(isinstance(part, ToolCall | ToolResult) for part in parts_of(content))
        for content in contents
    )


def indexed_later(contents: Iterable[Content]) -> list[Degraded]:
    return ["index"] if bytes_to_index(contents) > INDEX_AT_ONCE_BYTES else []


def _texts(part: Part) -> Iterator[str]:
    match part:
        case TextPart():
            yield part.text
        case ToolCall():
            yield f"{part.name}({as_text(part.input)})"
        case ToolResult():
            yield as_text(part.output)
        case FilePart():
            yield f"[file: {part.name or part.media_type}]"


def _size_chars(content: Content) -> int:
    return sum(
        max(len(part.text), 1) if isinstance(part, TextPart) else len(part.model_dump_json())
        for part in parts_of(content)
    )


REPLY_PREFIX = "reply-"


def reply_id(message_id: str) -> str:
    """Derived, so that a repeated chat request finds its reply and can never store a second."""
    return REPLY_PREFIX + digest(message_id).hex()


class NewMessage(Input):
    """A message as the app sends it. Only messages with an id are deduplicated."""

    id: Id | None = None
    role: Role
    content: Content
    name: Label | None = Field(None, description="The speaker. Searchable.")
    created_at: Time | None = Field(None, description="Defaults to, and is capped at, now.")
    metadata: Metadata | None = Field(None, description="For filters. No model is shown it.")

    @field_validator("content")
    @classmethod
    def _within_limit(cls, content: Content, info: ValidationInfo) -> Content:
        # A model may reply with nothing, which must not cost the question that is sent with it.
        if is_blank(content) and info.data.get("role") != "assistant":
            raise ValueError("is empty; send some text, or leave the message out")
        if _size_chars(content) > MAX_TEXT_CHARS:
            raise PydanticCustomError(
                "too_long", f"is over {MAX_TEXT_CHARS:,} characters; split it or shorten it"
            )
        return content


class Message(FrozenModel):
    """A stored message."""

    id: str
    role: Role
    content: Content
    name: str | None = None
    created_at: datetime

    @property
    def text(self) -> str:
        return text_of(self.content)

    @property
    def digest(self) -> bytes:
        """Equal for a resend, whatever time it carries and however its JSON was ordered."""
        content = self.model_dump()["content"]
        parts = [TextPart(text=content).model_dump()] if isinstance(content, str) else content
        return digest(self.role, self.name or "", json.dumps(parts, sort_keys=True))


class MessageExtraction(FrozenModel):
    """What was learned from a message, or why nothing was."""

    state: Literal["pending", "done", "failed", "skipped"]
    facts: list[str] = Field(description="The keys of the facts that it set.")
    memories: list[str] = Field(description="The ids of the memories that it is a source of.")
    reason: str | None = Field(description="Why nothing was learned, or why the last try failed.")
    withdrawn: bool = Field(description="It is out of recall and of other sessions' contexts.")


class ListedMessage(Message):
    metadata: MergedMetadata = Field(description="Its own. A filter also sees its session's.")
    extraction: MessageExtraction


class Turn(FrozenModel):
    """Messages on their way into a session. While Postgres is down, a job carries one."""

    user: UserKey
    session_id: str
    messages: list[Message]
    keep: Keep = "all"
    received_at: datetime
    reply_to: str | None = None
    """The id of the message that this turn answers, for replies written by /v1/chat."""
    began_at: datetime | None = None
    """Set on a turn that is stored late. Whatever was deleted since then takes it along."""
    replace: bool = False
    """Its messages are deliberate edits of those that have their ids."""
    requires: str | None = Field(None, exclude=True)
    """A message that the session must then have. Not for the queue, where nobody can be told."""
    agent: str | None = None
    metadata: Metadata | None = None
    """Added to the session's."""
    message_metadata: dict[str, Metadata] = Field(default_factory=dict)
    """By message id. It is no part of a `Message`, since those are given to models."""
    author: UserKey | None = None
    owner_name: str | None = None
    author_name: str | None = None
    """These three are the caller's `author`, `name` and `author_name`."""
    forwarded: Forwarding | None = Field(None, exclude=True)
    """It was a guest's, who has been merged into this user."""

    def forwarded_to(self, to: Forwarding) -> "Turn":
        place = {"user": to.user, "session_id": to.session_id}
        return self.model_copy(update={**place, "owner_name": None, "forwarded": to})


class SessionEdit(Input):
    """A field that is left out stays as it is."""

    title: Title | None = Field(None, description="It stays. Null gives it back to the worker.")
    metadata: Metadata | None = Field(None, description="Replaces the session's. Null clears it.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("changes nothing; send `title` or `metadata`")
        return self


class Session(FrozenModel):
    id: str
    title: str | None
    digest: str | None = Field(description="What it was about, decided and left open.")
    messages: int
    started_at: datetime
    active_at: datetime
    agent: str | None
    metadata: MergedMetadata
    incognito: bool = Field(description="It is not listed, and goes when its window expires.")
