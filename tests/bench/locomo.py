"""Reads conversations in LoCoMo's format."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

_ADVERSARIAL = 5  # questions that have no answer


@dataclass(frozen=True)
class Row:
    """A message, or a memory if it has no speaker."""

    session: str
    id: str
    speaker: str | None
    text: str
    said_at: datetime
    sources: tuple[tuple[str, str], ...]
    """(session, id) of each. A message's source is itself."""

    @property
    def embedded_text(self):
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: list[Row]
    memories: list[Row]
    questions: list[Question]


def read_conversations(samples):
    return [_conversation(sample) for sample in samples]


def _conversation(sample):
    talk = sample["conversation"]
    times = {name: _time(talk[f"{name}_date_time"]) for name in talk if _is_session(name)}
    messages = [
        _message(session, turn, said_at)
        for session, said_at in times.items()
        for turn in talk[session]
        if turn["text"].strip()
    ]
    sessions = {message.id: message.session for message in messages}
    memories = [
        Row(session, "", None, text, said_at, tuple((sessions[i], i) for i in _ids(ids, sessions)))
        for session, said_at in times.items()
        for noted in sample.get("observation", {}).get(f"{session}_observation", {}).values()
        for text, ids in noted
    ]
    questions = [
        Question(item["question"], frozenset(evidence))
        for item in sample["qa"]
        if item["category"] != _ADVERSARIAL and (evidence := sessions.keys() & item["evidence"])
    ]
    return Conversation(sample["sample_id"], messages, memories, questions)


def _message(session, turn, said_at):
    name = turn["dia_id"]
    return Row(session, name, turn["speaker"], turn["text"], said_at, ((session, name),))


def _is_session(name):
    return re.fullmatch(r"session_\d+", name)


def _time(text):
    return datetime.strptime(text, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)


def _ids(given, known):
    return [name for name in re.findall(r"D\d+:\d+", str(given)) if name in known]
