"""Makes users of any size out of the conversations, for the speed measures."""

import random
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count, groupby, islice

from tests.bench.locomo import Row

# Embedding takes time, so histories longer than this many passes start to repeat their texts.
_DISTINCT_PASSES = 4


@dataclass(frozen=True)
class User:
    id: str
    sessions: list[list[Row]]
    questions: list[str]
    """Those whose evidence it holds."""


def make_user(name, conversations, rows, first=0):
    """The conversations in turn, with their memories, and then again with sentences shuffled."""
    order = [conversations[(first + n) % len(conversations)] for n in range(len(conversations))]
    history = list(islice(_history(order), rows))
    held = {(row.session.split(".")[0], row.id) for row in history}
    questions = [
        question.text
        for conversation in order
        for question in conversation.questions
        if all((conversation.name, name) in held for name in question.evidence)
    ]
    sessions = [list(same) for _, same in groupby(history, key=lambda row: row.session)]
    return User(name, sessions, questions)


def interleaved(measured, others):
    """(user id, rows) to write, with each user's rows spread over the whole load.

    The measured users write two rows at a time, as a chat does. The others only have to lie in
    between, so they write whole sessions, which is quicker.
    """
    chance = random.Random(0)
    writes = {user.id: user.sessions for user in others} | {
        user.id: [rows[n : n + 2] for rows in user.sessions for n in range(0, len(rows), 2)]
        for user in measured
    }
    timed = [
        ((n + chance.random()) / len(batches), user_id, rows)
        for user_id, batches in writes.items()
        for n, rows in enumerate(batches)
    ]
    return [(user_id, rows) for _, user_id, rows in sorted(timed, key=lambda item: item[0])]


def _history(conversations):
    for lap in count():
        for conversation in conversations:
            rows = _shuffled(conversation, lap) if lap else _in_order(conversation)
            yield from (_renamed(row, conversation.name, lap) for row in rows)


def _in_order(conversation):
    rows = conversation.messages + conversation.memories
    return sorted(rows, key=lambda row: (row.said_at, row.session))


def _shuffled(conversation, lap):
    """Each message keeps one sentence, and gets two more that its speaker said elsewhere."""
    chance = random.Random(lap % _DISTINCT_PASSES)
    said = {}
    for row in conversation.messages:
        said.setdefault(row.speaker, []).extend(_sentences(row.text))
    for row in conversation.messages:
        sentences = [chance.choice(_sentences(row.text)), *chance.choices(said[row.speaker], k=2)]
        yield replace(row, text=" ".join(sentences))


def _sentences(text):
    return re.split(r"(?<=[.!?])\s+", text.strip())


def _renamed(row, conversation, lap):
    return replace(
        row,
        session=f"{conversation}.{lap}.{row.session}",
        said_at=row.said_at - timedelta(days=365 * lap),
        sources=tuple((f"{conversation}.{lap}.{session}", name) for session, name in row.sources),
    )
