"""The weights of recall's signals. docs/recall.md explains them, and `make bench` checks them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ranking:
    pool: int = 60
    """How many passages are scored exactly, besides the neighbours of the best."""
    meaning: float = 0.4
    """The share of relevance that comes from vectors. The rest comes from keywords."""
    date: float = 0.5
    """The gain for being said on, or speaking of, a day that the query names."""
    speaker: float = 0.35
    """The gain for being said by someone whom the query names."""
    context: float = 0.6
    """How much of its gap to a better match nearby a passage makes up."""
    substance: float = 0.1
    """The gain for saying more, and for saying when."""
    asking: float = 0.3
    """The loss for being a question."""
    repeat: float = 0.7
    """The loss for sharing a source with a better hit."""
    memory: float = 0.15
    """How far a memory may be behind its source message and still be the better of the two."""
    outdated: float = 0.25
    """The loss for saying something that was replaced or has ended."""
    echo: float = 0.7
    """The query itself, asked before, scores at most this share of the best other match."""
    prefix: float = 0.6
    """What a word that only starts like a keyword counts for."""
    week_after: float = 0.5
    """What being said in the week after a named day counts for."""
    distance: float = 0.02
    """The loss of `context` for each turn of distance."""
    long_terms: int = 30
    length: float = 1 / 150
    """The loss for each keyword past `long_terms`: long passages match by chance."""
    floor: float = 0.15
    below_mean: float = 0.02
    """A context leaves out a similarity under `floor`, or this far under the user's mean."""


# The extractor is shown the memories that are closest, whoever said them and when.
CLOSEST = Ranking(meaning=0.6, date=0, speaker=0, context=0, substance=0, asking=0, repeat=0)
