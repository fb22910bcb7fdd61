"""What the routes answer.

These are not the server's own models, which refuse what they do not know. A client outlives the
server that it was released with, so here new fields are kept and new values are accepted.
It may also meet an older server, so a field that a release did not have has a default.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

_Metadata = Annotated[dict[str, Any], BeforeValidator(lambda metadata: metadata or {})]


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


class MessageExtraction(_Reply):
    state: str
    """`pending`, `done`, `failed` or `skipped`."""
    facts: list[str]
    """The keys of the facts that it set."""
    memories: list[str]
    """The ids of the memories that it is a source of."""
    reason: str | None = None
    """Why nothing was learned, or why the last try failed."""
    withdrawn: bool = False
    """It is out of recall and of other sessions' contexts."""


class ListedMessage(Message):
    metadata: _Metadata = {}
    extraction: MessageExtraction | None = None


class Session(_Reply):
    id: str
    title: str | None = None
    digest: str | None = None
    """What it was about, decided and left open."""
    agent: str | None = None
    metadata: _Metadata = {}
    incognito: bool = False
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
    """The newest few."""
    source_count: int = Field(default_factory=lambda hit: len(hit.get("sources", [])))
    ends_at: datetime | None = None
    group: str | None = None
    """The id of the group that it belongs to. None if it is the owner's own."""


class StandingHit(Hit):
    why: str
    """`instruction`, `pinned` or `ongoing`."""


class Digest(_Reply):
    session_id: str
    title: str | None = None
    text: str
    started_at: datetime


class Memory(_Reply):
    id: str
    text: str
    type: str = "note"
    """`note`, or `instruction`: a lasting wish about how to be answered."""
    pinned: bool = False
    agent: str | None = None
    metadata: _Metadata = {}
    said_at: datetime
    ends_at: datetime | None = None
    outdated: bool
    sources: list[Source]
    withdrawn_by: Source | None = None
    """The message that asked to forget it."""


class MemoryHistory(Memory):
    replaced: list[Memory]


class EditedMemory(MemoryHistory, _Degradable):
    pass


class SystemParts(_Reply):
    stable: str
    """The same for any query. It belongs in the system prompt."""
    per_turn: str
    """It belongs at the start of the user's last message, and is not to be recorded."""


class _Context(_Degradable):
    system: str
    """All of memory as one block, ready to paste into a prompt. Empty if there is none."""
    system_parts: SystemParts = Field(
        default_factory=lambda context: SystemParts(stable=context.get("system", ""), per_turn="")
    )
    facts: dict[str, str]
    group_facts: dict[str, dict[str, str]] = {}
    """The facts of each group that was asked for, by its id."""
    standing: list[StandingHit] = []
    """What is given whatever the query."""
    recalled: list[Hit]
    digests: list[Digest] = []
    summary: str | None = None
    state: dict[str, Any] | None = None
    tokens: int
    timings_ms: dict[str, float] = {}

    def add_to(self, system: str, messages: Iterable[Any]) -> tuple[str, list[Any]]:
        """The system prompt and the messages to send to your model, with this memory in them.

        Stable memory follows `system`, and this turn's opens the user's last message, so that a
        provider can cache all before it. Keep and record your own messages, not these.
        """
        blocks, sent = [system, self.system_parts.stable], list(messages)
        questions = [at for at, message in enumerate(sent) if _is_question(message)]
        if self.system_parts.per_turn and questions:
            sent[questions[-1]] = _opening_with(self.system_parts.per_turn, sent[questions[-1]])
        else:
            blocks.append(self.system_parts.per_turn)
        return "\n\n".join(filter(None, blocks)), sent


class Context(_Context):
    messages: list[Message]
    """The window, oldest first."""


class FormattedContext(_Context):
    """A context that was asked for in a vendor's format."""

    format: str
    messages: list[dict[str, Any]]
    """The window, oldest first, as that vendor's SDK takes it."""


def _is_question(message: Any) -> bool:
    match message:
        # Anthropic and Bedrock put tool results under the user's role. Nothing may precede them.
        case {"content": [{"type": "tool_result"} | {"toolResult": _}, *_]}:
            return False
        case {"role": "user"}:
            return True
    return False


def _opening_with(text: str, message: Mapping[str, Any]) -> dict[str, Any]:
    content = message["content"]
    if isinstance(content, str):
        return {**message, "content": f"{text}\n\n{content}"}
    return {**message, "content": [_text_part(text, content), *content]}


def _text_part(text: str, others: Any) -> dict[str, str]:
    """In the format of the parts that it joins."""
    match others:
        case [{"type": "input_text" | "input_image" | "input_file"}, *_]:  # OpenAI's Responses
            return {"type": "input_text", "text": text}
        case [{**part}, *_] if "type" not in part:  # Bedrock
            return {"text": text}
    return {"type": "text", "text": text}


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
    items: list[str] | None = None


class FactValue(_Reply):
    value: str | None
    """None if it is unset."""
    items: list[str] | None = None
    """None unless it is a list."""
    said_at: datetime | None = None
    ends_at: datetime | None = None
    sources: list[Source]
    withdrawn_by: Source | None = None


class FactHistory(FactValue):
    key: str
    history: list[FactValue]
    """The values that no longer hold, newest first."""


class State(_Degradable):
    state: dict[str, Any]


class _Counts(_Reply):
    sessions: int
    messages: int
    memories: int
    facts: int


class Deleted(_Counts, _Degradable):
    """How much went, with what had been learned only from it."""


class PreviewedMessage(Source):
    text: str | None = None


class PreviewedMemory(_Reply):
    id: str
    text: str


class PreviewedFact(_Reply):
    key: str
    value: str


class Affected(_Reply):
    messages: list[PreviewedMessage]
    memories: list[PreviewedMemory]
    facts: list[PreviewedFact]


class DeletePreview(_Counts):
    """The counts that the delete would give, and what it would touch."""

    deleted: Affected
    withdrawn: Affected
    """What would stay stored, but be out of recall and of other sessions' contexts."""
    restored: Affected
    """What would become current again."""
    truncated: bool = False


class Status(_Counts):
    pending: int
    failed: int


class ListedUser(_Reply):
    id: str
    active_at: datetime


class Merged(_Counts, _Degradable):
    """How much was moved."""

    renamed: dict[str, str] = {}
    """The new id of each session whose id was taken, by its old one."""


class Imported(_Degradable):
    imported: int
    skipped: int
