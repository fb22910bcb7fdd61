"""/v1/chat"""

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.api_gateway import Router
from pydantic import Field

from twotier.core.chat.turn import Question
from twotier.handlers.http.request import caller, log_degraded, measure, services
from twotier.handlers.http.routes.fields import Kinds, MaxTokens, RecallLimit, Timezone, zone
from twotier.handlers.http.routes.search_scope import ScopedRequest
from twotier.handlers.http.server_events import CONTENT_TYPE, PATH, Delta, server_event
from twotier.models.basics import MAX_TEXT_CHARS, Id
from twotier.models.chat import ChatReply
from twotier.models.memories import Text
from twotier.models.messages import Keep, Label
from twotier.models.recall import KINDS
from twotier.models.scopes import Metadata

router = Router()


class ChatRequest(ScopedRequest):
    session_id: Id
    message: Text
    message_id: Id | None = Field(None, description="Makes the request safe to repeat.")
    name: Label | None = Field(None, description="The speaker, where several share a session.")
    system: str | None = Field(None, max_length=MAX_TEXT_CHARS, description="Server key only.")
    timezone: Timezone | None = None
    context_tokens: MaxTokens = Field(4000, description="The budget for memory and the window.")
    top_k: RecallLimit | None = None
    kinds: Kinds | None = None
    include_context: bool = Field(False, strict=True, description="Return what the model saw.")
    metadata: Metadata | None = Field(None, description="Added to the session's.")
    keep: Keep = "all"

    def question(self) -> Question:
        return Question(
            session_id=self.session_id,
            text=self.message,
            message_id=self.message_id,
            name=self.name,
            system=self.system,
            zone=zone(self.timezone),
            max_tokens=self.context_tokens,
            top_k=self.top_k,
            kinds=self.kinds or KINDS,
            include_context=self.include_context,
            scope=self.scope(),
            metadata=self.metadata,
            keep=self.keep,
        )


def measured(reply: ChatReply) -> ChatReply:
    log_degraded(reply.degraded)
    measure(InputTokens=reply.usage.input_tokens, OutputTokens=reply.usage.output_tokens)
    return reply


@router.post("/v1/chat", operation_id="chat", summary="Answer a message, with memory")
def chat(body: ChatRequest) -> ChatReply:
    return measured(services().chat.reply(caller(), body.question()))


@router.post(PATH, include_in_schema=False)
def chat_in_one_delta(body: ChatRequest):  # type: ignore[no-untyped-def]  # it would be validated
    """Keeps clients that stream working on a stack without the streaming function."""
    reply = measured(services().chat.reply(caller(), body.question()))
    events = server_event("delta", Delta(text=reply.reply)) + server_event("done", reply)
    return Response(200, CONTENT_TYPE, events)
