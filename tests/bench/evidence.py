"""Which messages and answers a block shows, judged by its letters alone."""

import re
from collections import Counter

_RUN_LETTERS = 60
# A shorter answer, such as "12", turns up by chance in a date.
_LITERAL_LETTERS = range(4, 40)


def _letters(text):
    """Letters and digits only, so that case, spacing and punctuation do not matter."""
    return re.sub(r"[\W_]+", "", text.casefold())


def _runs(letters):
    return {letters[n : n + _RUN_LETTERS] for n in range(len(letters) - _RUN_LETTERS + 1)}


class Evidence:
    """The evidence for one user's questions."""

    def __init__(self, chat):
        self._texts = {name: _letters(message.content) for name, message in chat.messages.items()}
        cited = {name for question in chat.questions for name in question.evidence}
        runs = {name: _runs(self._texts[name]) for name in cited}
        wanted = set().union(*runs.values())
        holders = Counter(run for text in self._texts.values() for run in _runs(text) & wanted)
        # Messages quote each other and repeat code. Only a run that no other message holds
        # tells which one is shown, unless the message has none of its own.
        self._marks = {
            name: {run for run in own if holders[run] == 1} or own for name, own in runs.items()
        }

    def shown(self, question, block):
        """By id, whether the block holds 60 letters in a row of it, or all of a shorter one."""
        letters = _letters(block)
        runs = _runs(letters)
        return {
            name: self._texts[name] in letters or not runs.isdisjoint(self._marks[name])
            for name in question.evidence
        }

    def literal_answers(self, question, block):
        """For each short answer that the evidence gives word for word, whether the block does."""
        stated = (_letters(line.partition("should state:")[2]) for line in question.rubric)
        return [
            answer in _letters(block)
            for answer in stated
            if len(answer) in _LITERAL_LETTERS
            and any(answer in self._texts[name] for name in question.evidence)
        ]
