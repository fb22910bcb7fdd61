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
