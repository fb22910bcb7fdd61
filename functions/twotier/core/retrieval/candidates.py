"""Which recalled items are worth a line in a context: those that tell the model something new."""

from collections.abc import Sequence

from twotier.models.messages import Message
from twotier.models.recall import Hit
from twotier.text.questions import only_asks, subjects
from twotier.text.tokens import CUT_MARK, cut_to_tokens

_MAX_UNREAD = 5
_MAX_HIT_TOKENS = 300


def wanted_hits(unextracted: Sequence[Hit], found: Sequence[Hit]) -> tuple[list[Hit], list[Hit]]:
    """Statements that the worker has yet to read, and then the hits that repeat none before."""
    statements = [hit for hit in unextracted if subjects(hit.text) and not only_asks(hit.text)]
    seen: set[object] = set()

    def distinct(hits: Sequence[Hit]) -> list[Hit]:
        kept = []
        for hit in hits:
            marks = {_form(hit.text), *(hit.sources if hit.kind == "message" else [])}
            if seen.isdisjoint(marks):
                seen.update(marks)
                text = cut_to_tokens(hit.text, _MAX_HIT_TOKENS)
                kept.append(hit.model_copy(update={"text": text}))
        return kept

    return distinct(statements[:_MAX_UNREAD]), distinct(found)


class Shown:
    """The part of a window that goes to the model."""

    def __init__(self, session_id: str | None, messages: Sequence[Message]) -> None:
        self._texts = {(session_id, message.id): message.text for message in messages}
        self._forms = set(map(_form, self._texts.values()))

    def has(self, hit: Hit) -> bool:
        if _form(hit.text) in self._forms:
            return True
        texts = [self._texts.get((s.session_id, s.message_id)) for s in hit.sources]
        if hit.kind == "message":
            return any(text and hit.text.removesuffix(CUT_MARK) in text for text in texts)
        # That a memory has ended is news, whatever the window says.
        is_from_window = all(text and CUT_MARK not in text for text in texts)
        return bool(texts) and is_from_window and not hit.outdated


def _form(text: str) -> str:
    return " ".join(text[:2000].casefold().split()).rstrip(".!")
