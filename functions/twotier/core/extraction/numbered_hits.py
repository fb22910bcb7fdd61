"""Shows a page of hits to the extractor under short numbers, and reads back which are repeats."""

from twotier.core.extraction.excerpts import excerpt
from twotier.models.batches import ExtractionResult, RepeatSearch
from twotier.models.extraction import Candidate, Check, ExtractionRequest, Proposals
from twotier.text.secrets import redact

# A whole summary fits.
_TEXT_CHARS = 5_000


class NumberedHits:
    def __init__(self, search: RepeatSearch) -> None:
        self._hits = dict(enumerate(search.hits, 1))
        candidates = [
            Candidate(number, hit.role, excerpt(hit.text, _TEXT_CHARS), hit.name)
            for number, hit in self._hits.items()
        ]
        now = search.now and redact(search.now)
        check = Check(1, excerpt(search.text, _TEXT_CHARS), candidates, now)
        self.request = ExtractionRequest(messages=[], checks=[check] if candidates else [])

    def result(self, reviewed: Proposals) -> ExtractionResult:
        numbers = {number for answer in reviewed.repeats for number in answer.candidates}
        repeats = [hit for number, hit in self._hits.items() if number in numbers]
        return ExtractionResult([], [], None, repeats=repeats)
