"""Says what was changed or left out, once for each kind."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Notices:
    file: str = ""
    """Goes before a place, if there are several files."""
    _counts: Counter[str] = field(default_factory=Counter)
    _first: dict[str, str] = field(default_factory=dict)

    def add(self, text: str, place: str = "", count: int = 1) -> None:
        if count:
            self._counts[text] += count
            self._first.setdefault(text, place and self.file + place)

    def lines(self) -> list[str]:
        return [text + self._where(text) for text in self._counts]

    def _where(self, text: str) -> str:
        count, place = self._counts[text], self._first[text]
        return place and (f" ({place})" if count == 1 else f" ({count:,}, first at {place})")
