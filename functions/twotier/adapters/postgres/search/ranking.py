"""The weights of recall's signals. docs/recall.md explains them, and `make bench` checks them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ranking:
    pool: int = 60
    """How many passages are scored exactly for ten hits, besides the neighbours of the best."""

    # How well a passage matches
    meaning: float = 0.38
    """The share of relevance that comes from vectors. The rest comes from keywords."""
    length: float = 0.5
    """The loss for each `usual_terms` keywords past the first: long passages match by chance."""
    usual_terms: int = 15
    prefix: float = 0.6
    """What a word that only starts like a keyword counts for."""
    date: float = 0.5
    """The gain for being said on, or speaking of, a day that the query names."""
    week_after: float = 0.5
    """What being said in the week after a named day counts for."""

    # What kind of thing it is
    speaker: float = 0.35
    """The gain for being said by someone whom the query names."""
    assistant: float = 0.2
    """The loss for being the assistant's words, unless the query asks for those."""
    lasting: float = 0.4
    """The gain for a user's words that say how things always are."""
    lasting_terms: tuple[str, ...] = ("alway", "never", "prefer", "dislik", "hate", "avoid")
    asking: float = 0.3
    """The loss for being a question. It shrinks past `question_terms`: a long one also tells."""
    question_terms: int = 10
    outdated: float = 0.25
    """The loss for saying something that was replaced or has ended."""

    # What surrounds it
    context: float = 0.6
    """How much of its gap to a better match nearby a passage makes up."""
    distance: float = 0.02
    """The loss of `context` for each turn of distance."""
    repeat: float = 0.7
    """The loss for sharing a source with a better hit."""
    memory: float = 0.15
    """How far a memory may be behind its source message and still be the better of the two."""
    echo: float = 0.7
    """The query itself, asked before, scores at most this share of the best other match."""

    # What a context leaves out. Similarities here run from 0, for unrelated text, to 1.
    floor: float = 0.115
    floor_of_best: float = 0.1
    """A match must be as strong as `floor`, plus this share of the strongest."""
    floor_once_read: float = 0.35
    """That share for a message that the worker has read, since memories hold the best of it."""
    floor_keywords: float = 0.3
    """What holding all of the query's keywords adds to a match's strength."""
    near_copy: float = 0.78
    """Hits this similar to one another may be copies."""
    choice_terms: tuple[str, ...] = ("choos", "decid", "go", "pick", "settl", "switch", "instead")
    """A user's words with one of these may overrule the assistant's advice."""


# The extractor is shown the memories that are closest, whoever said them and when.
CLOSEST = Ranking(
    meaning=0.6, date=0, speaker=0, assistant=0, lasting=0, asking=0, context=0, repeat=0
)
