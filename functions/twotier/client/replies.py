"""What the routes answer.

These are not the server's own models, which refuse what they do not know. A client outlives the
server that it was released with, so here new fields are kept and new values are accepted.
"""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class _Degradable(_Reply):
    degraded: list[str] = []
    """What the server had to do without, such as `window`, `embedding` or `store`."""


class Health(_Reply):
    status: str
    stream_url: str


class Message(_Reply):
    id: str
    role: str
    content: str | list[dict[str, Any]]
    name: str | None = None
    created_at: datetime

    @property
    def text(self) -> str:
        """Its words, without tool calls, tool results or files."""
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part["text"] for part in self.content if part.get("type") == "text")


class Session(_Reply):
    id: str
    messages: int
    started_at: datetime
    active_at: datetime


class Source(_Reply):
    session_id: str
    message_id: str


class Hit(_Reply):
    id: str
    kind: str
    """`memory` or `message`."""
    role: str | None = None
    name: str | None = None
    text: str
    score: float
    said_at: datetime
    outdated: bool
    sources: list[Source]


class Memory(_Reply):
    id: str
    text: str
    said_at: datetime
    ends_at: datetime | None = None
    outdated: bool
    sources: list[Source]


class MemoryHistory(Memory):
    replaced: list[Memory]


class Context(_Degradable):
    system: str
    """Facts, summary and recall, ready to paste into a prompt. Empty if there are none."""
    messages: list[Message]
    """The window, oldest first."""
    facts: dict[str, str]
    recalled: list[Hit]
    summary: str | None = None
    state: dict[str, Any] | None = None
    tokens: int
    timings_ms: dict[str, float] = {}


class Usage(_Reply):
    input_tokens: int
    output_tokens: int


class ChatReply(_Degradable):
    reply: str
    message_id: str
    reply_id: str
    model: str
    """The chat model, or `offline` if the local stack has none."""
    recalled: list[Hit]
    usage: Usage
    context: Context | None = None


class Recalled(_Degradable):
    results: list[Hit]


class Stored(_Degradable):
    ids: list[str]


class Facts(_Degradable):
    facts: dict[str, str]


class Fact(_Degradable):
    key: str
    value: str | None


class State(_Degradable):
    state: dict[str, Any]


class _Counts(_Reply):
    sessions: int
    messages: int
    memories: int
    facts: int


class Deleted(_Counts, _Degradable):
    """How much went, with what had been learned only from it."""


class Status(_Counts):
    pending: int
    failed: int


class Imported(_Degradable):
    imported: int
    skipped: int
