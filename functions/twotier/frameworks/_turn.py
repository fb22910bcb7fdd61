"""One turn of an agent, over all its model calls: what the model is sent, and what is recorded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Generic, TypeVar

from twotier.client.replies import FormattedContext, SystemParts
from twotier.frameworks._conversation import Conversation, Item

M = TypeVar("M")


def words_in(content: Any) -> str:
    """The text of a message's content, in any of the formats."""
    parts = content if isinstance(content, list) else [content or ""]
    texts = (part if isinstance(part, str) else part.get("text") for part in parts)
    return "\n".join(filter(None, texts))


def joined(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


class Prompt(ABC, Generic[M]):
    """Puts one context into each model call of a turn. It never changes what it is given."""

    def __init__(self) -> None:
        self.context: FormattedContext | None = None
        self._stale_before: dict[tuple[int, str], int] = {}

    @abstractmethod
    def question_in(self, message: M) -> str | None:
        """The user's words. None if the message is not the user's."""

    @abstractmethod
    def with_memory(self, question: M, memory: str) -> M: ...

    @abstractmethod
    def without_thinking(self, message: M) -> M | None:
        """None if Claude's thinking was all that it held."""

    def questions(self, messages: Sequence[M]) -> dict[int, str]:
        found = enumerate(map(self.question_in, messages))
        return {at: words for at, words in found if words is not None}

    def last_question(self, messages: Sequence[M]) -> tuple[int, str]:
        return max(self.questions(messages).items(), default=(-1, ""))

    def build(self, messages: Sequence[M]) -> tuple[str, list[M]]:
        """What follows the system prompt, and the messages to send."""
        memory = self.context.system_parts if self.context else SystemParts(stable="", per_turn="")
        sent, (at, words) = list(messages), self.last_question(messages)
        if at >= 0 and memory.per_turn:
            sent[at] = self.with_memory(sent[at], memory.per_turn)
        # Claude refuses thinking if anything before it has changed. So all goes that was written
        # before this memory took this place: in earlier turns, or before an interrupt.
        stale = self._stale_before.setdefault((at, words), len(sent))
        kept = [m for m in map(self.without_thinking, sent[:stale]) if m is not None]
        system = memory.stable if at >= 0 else joined(memory.stable, memory.per_turn)
        return system, [*kept, *sent[stale:]]


class Turn(Prompt[M]):
    """For a framework that keeps the history itself, and gives each message an id."""

    def __init__(
        self, conversation: Conversation, history: Sequence[M], asked: int | None = None
    ) -> None:
        """`asked` is how many messages the app sent, if that is known."""
        super().__init__()
        self.conversation = conversation
        questions = self.questions(history)
        last, self.query = self.last_question(history)
        first = max(last, 0)
        # A question that stands twice in a row is the app's retry of a run that failed.
        while questions.get(first - 1) not in (None, self.query) and last - first + 1 != asked:
            first -= 1
        self._earlier_ids = set(map(self.id_of, history[:first]))
        self._earlier_questions = {words for at, words in questions.items() if at < first}
        self._was_under_way = last < len(history) - 1
        self._messages = {self.id_of(message): message for message in history[first:]}

    @abstractmethod
    def id_of(self, message: M) -> str: ...

    @abstractmethod
    def from_window(self, message: Item) -> M: ...

    @abstractmethod
    def to_record(self, message: M) -> Item | None: ...

    def follow(self, history: Sequence[M]) -> None:
        """Notes the turn's new messages, which the framework may trim away before it ends."""
        for message in history:
            key = self.id_of(message)
            # What joins a running turn in the user's role is the framework's own prompting.
            is_new = key not in self._earlier_ids and self.question_in(message) is None
            if is_new or key in self._messages:
                self._messages[key] = message

    def question_ids(self) -> list[str]:
        return [key for key, m in self._messages.items() if self.question_in(m) is not None]

    def resume(self, question_ids: Sequence[str]) -> None:
        """Anything else in the user's role is the framework's, such as a summary of the turn."""
        for key in set(self.question_ids()) - set(question_ids):
            del self._messages[key]

    def records(self) -> list[Item]:
        """With a `type`, an id that comes again with other content is no conflict."""
        records = ((key, self.to_record(message)) for key, message in self._messages.items())
        return [record | {"id": key, "type": "message"} for key, record in records if record]

    def build(self, messages: Sequence[M]) -> tuple[str, list[M]]:
        system, sent = super().build(messages)
        if questions := self.questions(sent):
            sent[min(questions) : min(questions)] = self._missing_history()
        return system, sent

    def _missing_history(self) -> list[M]:
        """The window, up to where the app's history starts. Recall leaves the window out."""
        window = list(map(self.from_window, self.context.messages if self.context else []))
        own = self._earlier_questions
        # In a graph, an agent before this one may have recorded this very turn.
        known = own | {self.query} if self._was_under_way else own
        missing = list(takewhile(lambda message: self.question_in(message) not in known, window))
        # If the two have nothing in common, there is no telling which came first.
        return [] if own and len(missing) == len(window) else missing
