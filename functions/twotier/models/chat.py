"""What goes to a language model and what comes back."""

from dataclasses import dataclass

from pydantic import Field

from twotier.models.basics import Degraded, FrozenModel
from twotier.models.messages import Message
from twotier.models.recall import Context, Hit


class Usage(FrozenModel):
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


@dataclass(frozen=True)
class Prompt:
    system: str
    """May be empty."""
    messages: list[Message]
    """No system messages and no unpaired tool parts. May start with any role; ends with `user`."""
    history_recurs: bool = False
    """The next turn's prompt is likely to start with the same messages, so caching them pays."""


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage


class ChatReply(FrozenModel):
    reply: str
    message_id: str
    reply_id: str
    model: str = Field(description="The chat model, or `offline` if none is set.")
    recalled: list[Hit]
    usage: Usage
    degraded: list[Degraded]
    context: Context | None = Field(None, description="What the model was given, if asked for.")
