"""Runs the offline extractor's proposals through review and the evaluation's ledger."""

from datetime import datetime

from twotier.core.extraction.review import review
from twotier.evaluation.cases import Case
from twotier.evaluation.replay import replay
from twotier.local.offline import OfflineExtractor
from twotier.models.extraction import (
    ExtractionRequest,
    ShownMemory,
    ShownMessage,
)

# Already Thursday in UTC.
WEDNESDAY = datetime.fromisoformat("2025-03-12T21:00:00-08:00")


def learn(*turns):
    """A string is the user's turn. A dict gives a message's other fields."""
    given = [{"content": turn} if isinstance(turn, str) else turn for turn in turns]
    messages = [{"role": "user", "created_at": WEDNESDAY, **message} for message in given]
    case = Case(name="test", messages=messages, expect={"nothing": True})
    return replay(case, OfflineExtractor(), fact_keys=(), timeout_seconds=1)


def assistant(text):
    return {"role": "assistant", "content": text}


def shown(*texts):
    return [ShownMessage(n, 1, "user", None, t, WEDNESDAY, True) for n, t in enumerate(texts, 1)]


def propose(request):
    return review(request, OfflineExtractor().extract(request, 1).proposals)


FACTS = {"allergies": "soy, wasps", "location": "Perth, Australia", "age": "20", "rent": "500"}
KNOWN = ["I'm allergic to soy.", "I live in Perth.", "I have 20 fish.", "My aunt lives in Perth."]


def knowing(messages):
    memories = [ShownMemory(n, text, WEDNESDAY) for n, text in enumerate(KNOWN, 1)]
    return ExtractionRequest(messages, FACTS, memories, items={"allergies": ["soy", "wasps"]})
