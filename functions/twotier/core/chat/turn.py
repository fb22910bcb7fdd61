"""A whole turn: record the question, gather its context, have the model answer, record that."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, timedelta, tzinfo
from typing import TYPE_CHECKING

from twotier.core.allowance import Allowance
from twotier.core.chat.metered import metered
from twotier.core.chat.pace import paced
from twotier.core.recording.recorder import Recorder, new_turn
from twotier.core.retrieval.context import ContextRequest, Contexts
from twotier.core.retrieval.groups import permitted
from twotier.core.retrieval.window import paired
from twotier.errors import CacheUnavailable, Forbidden, ModelFailed, StoreUnavailable
from twotier.models.basics import Caller, Degraded, now
from twotier.models.chat import ChatReply, Completion, Prompt, Usage
from twotier.models.messages import Keep, Message, NewMessage, TextPart, Turn, parts_of, reply_id
from twotier.models.recall import KINDS, Context, Kind
from twotier.models.scopes import ALL_AGENTS, Metadata, SearchScope
from twotier.ports import ChatModel
from twotier.settings import Settings
from twotier.text.clean import storable

if TYPE_CHECKING:
    from twotier.adapters.postgres.transcript.transcripts import PostgresTranscripts
    from twotier.adapters.upstash.cache import UpstashCache


_REPLY_SECONDS = 30  # API Gateway's limit
_STREAM_SECONDS = 120
# The model must be done this long before a turn's time is up, for its reply to be stored.
_STORING_SECONDS = 8

Writer = Callable[[Prompt, float], Generator[str | Completion]]


@dataclass(frozen=True)
class Question:
    session_id: str
    text: str
    message_id: str | None = None
    system: str | None = None
    zone: tzinfo = UTC
    max_tokens: int = 4000
    top_k: int | None = None
    kinds: Sequence[Kind] = KINDS
    include_context: bool = False
    scope: SearchScope = field(default_factory=SearchScope)
    metadata: Metadata | None = None
    keep: Keep = "all"
    name: str | None = None


class Chat:
    def __init__(
        self,
        transcripts: PostgresTranscripts,
        recorder: Recorder,
        contexts: Contexts,
        cache: UpstashCache,
        model: ChatModel,
        allowance: Allowance,
        settings: Settings,
    ) -> None:
        self._transcripts = transcripts
        self._recorder = recorder
        self._contexts = contexts
        self._cache = cache
        self._model = model
        self._allowance = allowance
        self._timeout_seconds = settings.chat_timeout_seconds
        self._jwt_context_tokens = settings.jwt_context_tokens

    def reply(self, caller: Caller, question: Question) -> ChatReply:
        def write(prompt: Prompt, seconds: float) -> Generator[Completion]:
            yield self._model.reply(prompt, min(seconds, self._timeout_seconds))

        *_, reply = self._turn(caller, question, write, _REPLY_SECONDS)
        assert isinstance(reply, ChatReply)
        return reply

    def stream(
        self, caller: Caller, question: Question, within_seconds: float | None = None
    ) -> Generator[str | ChatReply]:
        """Yields text as it comes ("" while none does), then the reply.

        The chat timeout bounds each silence, not the whole. Closed early, it keeps the question.
        """

        def write(prompt: Prompt, seconds: float) -> Generator[str | Completion]:
            return paced(self._model.stream(prompt, seconds), self._timeout_seconds)

        return self._turn(caller, question, write, within_seconds or _STREAM_SECONDS)

    def _turn(
        self, caller: Caller, question: Question, write: Writer, within_seconds: float
    ) -> Generator[str | ChatReply]:
        deadline = time.monotonic() + within_seconds - _STORING_SECONDS
        question = replace(question, scope=permitted(caller, question.scope))
        turn = _turn_of(caller, question)
        [asked] = turn.messages
        if not caller.trusted:
            question = replace(
                question, max_tokens=min(question.max_tokens, self._jwt_context_tokens)
            )
        meter = self._allowance.for_request(caller.user, limited=not caller.trusted)
        # The repeat of a request that was answered calls no model.
        if not (meter.has_room() or (question.message_id and self._mirrored_reply(turn))):
            raise self._allowance.refusal()
        stored_reply, total, degraded = self._ask(turn, lease=timedelta(seconds=within_seconds))
        if stored_reply:
            if "store" not in degraded:  # whoever stored the reply may have died before its job
                degraded = self._recorder.hand_over(turn.user, turn.session_id, degraded)
            yield stored_reply.text
            yield self._reply(asked, Completion(stored_reply.text, Usage()), degraded)
            return
        try:
            context = self._contexts.build(replace(caller, trusted=True), _request(question, asked))
            seconds = max(1, round(deadline - time.monotonic()))
            prompt = _prompt(question, context, asked, total)
            written = write(prompt, seconds)
            with closing(written), closing(metered(written, prompt, meter)) as counted:
                answer = yield from _deltas(counted)
            # A reply must not be stored ahead of a question that is still in the queue.
            record = self._recorder.enqueue if "store" in degraded else self._recorder.record
            degraded += context.degraded + record(_reply_turn(turn, answer))
        except BaseException:
            self._abandon(turn, degraded)
            raise
        shown = _visible_to(caller, context) if question.include_context else None
        reply = self._reply(asked, answer, degraded)
        yield reply.model_copy(update={"recalled": context.recalled, "context": shown})

    def _ask(self, turn: Turn, lease: timedelta) -> tuple[Message | None, int, list[Degraded]]:
        """Gives any stored reply, and how many messages the session has (0 if that is unknown).

        If this process dies, the reply counts as being written until the lease ends.
        """
        try:
            append, reply = self._transcripts.ask(turn, turn.received_at + lease)
        except StoreUnavailable:
            return self._mirrored_reply(turn), 0, self._recorder.enqueue(turn)
        return reply, append.window.total, self._recorder.show(turn.user, append)

    def _mirrored_reply(self, turn: Turn) -> Message | None:
        try:
            window = self._cache.read(turn.user, turn.session_id).window
        except CacheUnavailable:
            return None
        wanted = reply_id(turn.messages[0].id)
        return next((m for m in window.messages if m.id == wanted), None) if window else None

    def _abandon(self, turn: Turn, degraded: list[Degraded]) -> None:
        """The question stays, is extracted, and can be asked again at once."""
        if "store" not in degraded:
            with suppress(StoreUnavailable):  # the lease runs out by itself
                self._transcripts.abandon_reply(turn.user, turn.session_id, turn.messages[0].id)
            self._recorder.hand_over(turn.user, turn.session_id, degraded)

    def _reply(self, asked: Message, answer: Completion, degraded: list[Degraded]) -> ChatReply:
        return ChatReply(
            reply=answer.text,
            message_id=asked.id,
            reply_id=reply_id(asked.id),
            model=self._model.name,
            recalled=[],
            usage=answer.usage,
            degraded=sorted(set(degraded)),
        )


def _turn_of(caller: Caller, question: Question) -> Turn:
    if question.system is not None and not caller.trusted:
        raise Forbidden("system: needs the server key. Leave it out, or call from your server.")
    said_at = now().astimezone(question.zone)
    message = NewMessage(
        id=question.message_id,
        role="user",
        content=question.text,
        name=question.name,
        created_at=said_at,
    )
    # "*" widens only the search. The turn goes to the session's own agent, if it has one.
    agent = None if question.scope.agent == ALL_AGENTS else question.scope.agent
    return new_turn(
        caller,
        question.session_id,
        [message],
        question.keep,
        agent=agent,
        metadata=question.metadata,
    )


def _request(question: Question, asked: Message) -> ContextRequest:
    return ContextRequest(
        question.session_id,
        question.text,
        question.max_tokens,
        question.top_k,
        question.zone,
        before=asked.id,
        kinds=question.kinds,
        scope=question.scope,
    )


def _prompt(question: Question, context: Context, asked: Message, total: int) -> Prompt:
    """What changes with every question comes last, so that a provider can cache all before it."""
    stored_system = [m.text for m in context.messages if m.role == "system"]
    conversation = [m for m in context.messages if m.role != "system"]
    system = [question.system or "", *stored_system, context.system_parts.stable]
    if per_turn := context.system_parts.per_turn:
        parts = [TextPart(text=per_turn), *parts_of(asked.content)]
        asked = asked.model_copy(update={"content": parts})
    return Prompt(
        "\n\n".join(filter(str.strip, system)),
        paired([*conversation, asked]),
        # Once a session has outgrown its window, each turn's history starts somewhere else.
        history_recurs=len(context.messages) + 1 == total,
    )


def _deltas(written: Iterator[str | Completion]) -> Generator[str, None, Completion]:
    for piece in written:
        if isinstance(piece, Completion):
            return Completion(storable(piece.text), piece.usage)
        yield storable(piece)
    raise ModelFailed("The chat model stopped before its reply was complete. Ask again.")


def _reply_turn(turn: Turn, answer: Completion) -> Turn:
    [asked] = turn.messages
    written_at = now().astimezone(asked.created_at.tzinfo)
    reply = Message(
        id=reply_id(asked.id), role="assistant", content=answer.text, created_at=written_at
    )
    # It has the question's agent, metadata, author and `keep`.
    return turn.model_copy(
        update={
            "messages": [reply],
            "received_at": written_at,
            "reply_to": asked.id,
            "began_at": turn.received_at,
        }
    )


def _visible_to(caller: Caller, context: Context) -> Context:
    messages = [m for m in context.messages if caller.trusted or m.role != "system"]
    return context.model_copy(update={"messages": messages})
