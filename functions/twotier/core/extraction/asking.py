"""Puts a request to the extractor, and finds out whose fault it is if that fails."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from twotier.core.allowance import is_unpaid
from twotier.core.extraction import prompt
from twotier.core.extraction.citations import well_cited
from twotier.core.extraction.job_run import JobRun
from twotier.core.extraction.review import review
from twotier.errors import BadModelOutput, ModelFailed, TwotierError
from twotier.models.basics import now
from twotier.models.extraction import Candidate, Check, ExtractionRequest, Proposals, ShownMessage
from twotier.ports import Extractor

_TRIES_TO_CITE = 4
_HARMLESS = "The bus was late this morning."
_PROBE_SECONDS = 15


class Asking:
    def __init__(
        self, extractor: Extractor, timeout_seconds: float, fact_keys: Sequence[str]
    ) -> None:
        self._extractor = extractor
        self._timeout_seconds = timeout_seconds
        self._fact_keys = fact_keys

    def ask(self, request: ExtractionRequest, job_run: JobRun) -> tuple[Proposals, str | None]:
        """The reviewed answer. If it keeps citing what was not shown: its other parts, and why."""
        for tries in range(1, _TRIES_TO_CITE + 1):
            answer = self._extract(request, self._timeout_seconds, job_run)
            valid, flaw = well_cited(request, answer)
            reviewed = review(request, valid, fact_keys=self._fact_keys)
            # With no new message nothing can be learned, so no proposal is missed.
            if not (flaw and any(message.is_new for message in request.messages)):
                return reviewed, None
            if tries < _TRIES_TO_CITE and not (job_run.has_time() and job_run.meter.has_room()):
                break
        return reviewed, flaw

    def probe(self, like: ExtractionRequest, job_run: JobRun) -> None:
        """Raises unless the model answers a request of that kind that holds no user's text."""
        request = ExtractionRequest([ShownMessage(1, 1, "user", None, _HARMLESS, now(), True)])
        if like.checks:
            request = ExtractionRequest(
                [], checks=[Check(1, _HARMLESS, [Candidate(1, "user", "Hi")])]
            )
        with suppress(BadModelOutput):
            self._extract(request, min(_PROBE_SECONDS, self._timeout_seconds), job_run)

    def _extract(self, request: ExtractionRequest, seconds: float, job_run: JobRun) -> Proposals:
        started = time.monotonic()
        try:
            extraction = self._extractor.extract(request, job_run.allow(seconds))
        except Exception as error:
            if isinstance(error, ModelFailed) and not is_unpaid(error, time.monotonic() - started):
                job_run.meter.count_call(None, _texts(request))
            if isinstance(error, TwotierError) or not request.checks:
                raise
            # One that was written before there were checks may trip over a call with no messages.
            name = type(error).__name__
        else:
            job_run.meter.count_call(extraction.usage, _texts(request))
            job_run.usage += extraction.usage
            return extraction.proposals
        # Raised out here because the error may quote the removed text.
        raise BadModelOutput(f"The extractor cannot answer a check ({name}).")


def _texts(request: ExtractionRequest) -> Iterator[str]:
    """Made only if the call's tokens have to be estimated."""
    yield prompt.checks_prompt(request.checks) if request.checks else prompt.user_prompt(request)
