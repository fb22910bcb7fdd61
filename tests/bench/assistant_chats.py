"""Reads users' chats with an assistant. docs/benchmarks.md gives the format."""

from collections import defaultdict
from functools import cached_property
from itertools import zip_longest

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from tests.bench.evidence import Evidence
from twotier.models.basics import MAX_ITEMS


class Message(BaseModel):
    id: str
    role: str
    content: str
    created_at: str


class Question(BaseModel):
    kind: str
    text: str = Field(alias="question")
    evidence: list[str]
    rubric: list[str] = Field(min_length=1)


class Chat(BaseModel):
    """All that one user said and was told."""

    name: str
    sessions: dict[str, list[Message]]
    questions: list[Question]

    @cached_property
    def messages(self):
        """By id."""
        return {message.id: message for session in self.sessions.values() for message in session}

    @cached_property
    def evidence(self):
        return Evidence(self)

    @model_validator(mode="after")
    def _evidence_names_messages(self):
        cited = {name for question in self.questions for name in question.evidence}
        if len(self.messages) < sum(map(len, self.sessions.values())):
            raise ValueError("two of a user's messages have the same id")
        if unknown := cited - self.messages.keys():
            raise ValueError(f"the evidence {min(unknown)} names no message")
        return self


def read_chats(users):
    return TypeAdapter(list[Chat]).validate_python(users)


def sample(chats, users, questions):
    """The first users, each with this many questions, taken from each kind in turn. None is all."""

    def kinds_in_turn(chat):
        by_kind = defaultdict(list)
        for question in chat.questions:
            by_kind[question.kind].append(question)
        return [q for one_of_each in zip_longest(*by_kind.values()) for q in one_of_each if q]

    return [
        Chat(name=chat.name, sessions=chat.sessions, questions=kinds_in_turn(chat)[:questions])
        for chat in chats[:users]
    ]


def store(app, chat, keep):
    """Records the sessions through the API, and runs the worker after each."""
    user = app.user(chat.name)
    for session, messages in chat.sessions.items():
        for start in range(0, len(messages), MAX_ITEMS):
            batch = messages[start : start + MAX_ITEMS]
            user.record(session, *(message.model_dump() for message in batch), keep=keep)
        app.work()


def context(app, chat, text, **request):
    """The context for a new session's first message. Asking stores nothing."""
    reply = app.user(chat.name).context("a-new-session", text, **request)
    assert not reply["degraded"], f"The context came without its {reply['degraded']}."
    return reply
