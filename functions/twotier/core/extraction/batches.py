"""Works off a user's pending messages, one bounded batch and one model call at a time.

A batch is messages, a summary, digests or a check, and all fail in the same way. They are tried
again in smaller batches and finally alone, so that the one bad text is found and set aside. Order
does not matter: message time decides what holds. A summary and digests share the messages' call if
they can, and get one of their own only when they have fallen behind, as after a delete.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from twotier.core.extraction.asking import Asking
from twotier.core.extraction.embedding import Embedding
from twotier.core.extraction.excerpts import spoken
from twotier.core.extraction.job_run import JobRun
from twotier.core.extraction.numbered_batch import BACKGROUND_CHARS, NumberedBatch
from twotier.core.extraction.numbered_hits import NumberedHits
from twotier.core.recording.mirror import Mirror
from twotier.errors import BadModelOutput, ModelUnavailable, TwotierError
from twotier.models.basics import UserKey, microseconds, now
from twotier.models.batches import (
    Batch,
    DueDigest,
    DueSummary,
    ExtractionResult,
    Failure,
    RepeatSearch,
    StoredMessage,
)
from twotier.models.extraction import ExtractionRequest
from twotier.ports import Extractor
from twotier.settings import Settings
from twotier.text.small_talk import holds_nothing, may_answer

if TYPE_CHECKING:
    from twotier.adapters.postgres.memory.backlog import PostgresBacklog


logger = logging.getLogger("twotier")

# By the number of failed attempts so far. The last attempt also goes without any neighbours.
_BATCH_MESSAGES = (40, 8, 1, 1)
_LAST_ATTEMPT = len(_BATCH_MESSAGES) - 1
# An error that looks like an outage may be one that comes and goes, so it takes more to give up.
_LAST_DOUBTFUL_ATTEMPT = 5
_PROBES_BEFORE_GIVING_UP = 3
# A summary or digest that has stepped over this many messages in a row steps over whole batches.
_MAX_STEPS = 3
_BATCH_CHARS = 30_000
# Each adds a digest to the answer.
_BATCH_SESSIONS = 10

_NOTHING = ExtractionResult([], [], None)
_Due = TypeVar("_Due", DueSummary, DueDigest)


class BatchExtraction:
    def __init__(
        self,
        backlog: PostgresBacklog,
        mirror: Mirror,
        extractor: Extractor,
        embedding: Embedding,
        settings: Settings,
    ) -> None:
        self._backlog = backlog
        self._mirror = mirror
        self._asking = Asking(extractor, settings.extraction_timeout_seconds, settings.fact_keys)
        self._embedding = embedding
        self._settings = settings

    def run(self, user: UserKey, job_run: JobRun, *, flush: bool) -> None:
        every = self._settings.extract_every_turns
        limit = max(_BATCH_MESSAGES[0], every)
        waiting = self._backlog.waiting(user, limit)
        retrying = any(stored.attempts for stored in waiting.messages)
        if 0 < waiting.pending < every and not (flush or retrying or waiting.has_checks):
            return
        while waiting.has_work and job_run.has_time():
            if not job_run.meter.has_room():
                waiting = self._backlog.waiting_removal(user)
                if not waiting.has_work:
                    return
            batch = self._with_hits(self._with_digests(_bounded(waiting)), job_run)
            if small_talk := self._small_talk(batch):
                self._store(small_talk, _NOTHING, job_run)
            else:
                self._learn(self._with_background(batch), waiting, job_run)
            waiting = self._backlog.waiting(user, limit)

    def _with_hits(self, batch: Batch, job_run: JobRun) -> Batch:
        if not isinstance(search := batch.check, RepeatSearch):
            return batch
        vector = self._embedding.query(batch.user, search.text, job_run) if search.text else None
        hits = self._backlog.hits(batch.user, search, self._embedding.model, vector)
        if search.attempts:
            hits = hits[: _size(search.attempts)]
        return replace(batch, check=replace(search, hits=hits))

    def _with_digests(self, batch: Batch) -> Batch:
        digests, attempts = batch.digests, _attempts(batch)
        if batch.messages and attempts < _LAST_ATTEMPT:
            digests = self._backlog.digests_beside(batch, with_others=not attempts)
        elif attempts:
            digests = [_shortened(digest) for digest in digests]
        return replace(batch, digests=_fitting(digests, batch.messages))

    def _with_background(self, batch: Batch) -> Batch:
        if isinstance(batch.check, RepeatSearch) or not (batch.messages or batch.check):
            return batch
        background = self._backlog.background(batch, self._embedding.model)
        if _attempts(batch) >= _LAST_ATTEMPT:
            background = replace(background, neighbours=[], related=[])
        return replace(batch, background=background)

    def _small_talk(self, batch: Batch) -> Batch | None:
        """The batch's turns, if they need no call. Whatever came along with them stays due."""
        sessions = {stored.session_id for stored in batch.messages}
        digests = [digest for digest in batch.digests if digest.session_id in sessions]
        turns = replace(batch, summary=None, digests=digests) if sessions else batch
        # Only a summary is shown what tools said.
        shown = [m for m in turns.shown_messages if turns.summary or spoken(m.message)]
        if batch.check or not all(holds_nothing(m.message.role, m.message.text) for m in shown):
            return None
        if any(digest.text and not digest.covered_seq for digest in turns.digests):
            return None  # it has yet to be written from the summary
        said = {m.row: m.message.text for m in shown if m.message.role == "user"}
        before = self._backlog.said_before(list(said))
        return None if any(may_answer(said[row], text) for row, text in before.items()) else turns

    def _learn(self, batch: Batch, waiting: Batch, job_run: JobRun) -> None:
        numbered = (
            NumberedHits(batch.check)
            if isinstance(batch.check, RepeatSearch)
            else NumberedBatch(batch, batch.background, may_forget=self._settings.forget_in_chat)
        )
        request = numbered.request
        is_new = any(message.is_new for message in request.messages)
        if not (is_new or request.summary or request.digests or request.checks):
            return self._store(batch, _NOTHING, job_run)
        try:
            reviewed, flaw = self._asking.ask(request, job_run)
        except Exception as error:  # noqa: BLE001 - what fails on any text is raised by the probe
            is_ours = isinstance(error, TwotierError)
            cause = str(error) if is_ours else f"The extractor crashed ({type(error).__name__})."
            is_doubtful = not isinstance(error, BadModelOutput)
        else:
            if flaw:
                logger.warning("extraction_rejected", extra={"cause": flaw, "gave_up": True})
                job_run.failed += 1
            return self._store(batch, replace(numbered.result(reviewed), flaw=flaw), job_run)
        attempts = _attempts(batch)
        last = _LAST_DOUBTFUL_ATTEMPT if is_doubtful else _LAST_ATTEMPT
        failure = Failure(cause, min(attempts + 1, last + _MAX_STEPS), give_up=attempts >= last)
        if is_doubtful:
            if not job_run.has_time():  # nor was there enough for the call, perhaps
                raise ModelUnavailable(cause)
            self._rule_out_outage(batch, request, failure, job_run)
        logger.warning("extraction_rejected", extra={"cause": cause, "gave_up": failure.give_up})
        if attempts + 1 >= last + _MAX_STEPS and not batch.messages:
            batch = replace(batch, summary=waiting.summary, digests=waiting.digests)
        job_run.failed += self._backlog.note_failure(batch, failure)
        return None

    def _rule_out_outage(
        self, batch: Batch, request: ExtractionRequest, failure: Failure, job_run: JobRun
    ) -> None:
        """Raises in an outage. That is no text's fault, so the batch starts afresh after it."""
        try:
            for _ in range(_PROBES_BEFORE_GIVING_UP if failure.give_up else 1):
                self._asking.probe(request, job_run)
        except Exception:
            # A check keeps one attempt, which lets the messages pass it.
            self._backlog.note_failure(batch, Failure(failure.cause, int(bool(batch.check))))
            raise

    def _store(self, batch: Batch, result: ExtractionResult, job_run: JobRun) -> None:
        change, append = self._backlog.finish(batch, result)
        # If Redis misses any of this, the stale mark stays, and the job ends with a repair.
        if change and (append is None or self._mirror.append(batch.user, append)):
            finish = self._mirror.confirm if append and not result.facts else self._mirror.apply
            finish(batch.user, change)
        job_run.extracted += len(batch.messages)
        if batch.messages:
            lag_seconds = (microseconds(now()) - batch.messages[0].seq) / 1e6
            job_run.lag_seconds = max(job_run.lag_seconds, lag_seconds)


def _size(attempts: int) -> int:
    return _BATCH_MESSAGES[min(attempts, _LAST_ATTEMPT)]


def _attempts(batch: Batch) -> int:
    if batch.check:
        return batch.check.attempts
    if batch.messages:
        return batch.messages[0].attempts
    if batch.digests:
        return batch.digests[0].attempts
    return batch.summary.attempts if batch.summary else 0


def _bounded(waiting: Batch) -> Batch:
    """The part of the waiting work that goes into one call."""
    attempts = _attempts(waiting)
    equally_tried = [stored for stored in waiting.messages if stored.attempts == attempts]
    messages = _first(equally_tried, attempts, _BATCH_CHARS)
    summary = waiting.summary
    # A summary rides along for free, but not where it could take or share the blame for a failure.
    if summary is None or (messages and (attempts or summary.attempts)):
        return replace(waiting, messages=messages, summary=None)
    return replace(waiting, messages=messages, summary=_shortened(summary))


def _shortened(due: _Due) -> _Due:
    covered = _first(due.messages, due.attempts, BACKGROUND_CHARS)
    if len(covered) == len(due.messages):
        return due
    return replace(due, messages=covered, through_seq=covered[-1].seq)


def _first(
    messages: Sequence[StoredMessage], attempts: int, each_chars: int
) -> list[StoredMessage]:
    """As many as one call may hold, and at least one."""
    taken: list[StoredMessage] = []
    chars, sessions = 0, set()
    for stored in messages[: _size(attempts)]:
        chars += min(len(stored.message.text), each_chars)
        sessions.add(stored.session_id)
        if taken and (chars > _BATCH_CHARS or len(sessions) > _BATCH_SESSIONS):
            break
        taken.append(stored)
    return taken


def _fitting(digests: Sequence[DueDigest], new: Sequence[StoredMessage]) -> list[DueDigest]:
    """As much of these as one call may hold, besides its new messages and one reply to each."""
    room = _BATCH_CHARS + 2 * BACKGROUND_CHARS * len(new)
    fitting: list[DueDigest] = []
    for digest in digests:
        for count, stored in enumerate(digest.messages):
            room -= min(len(stored.message.text), BACKGROUND_CHARS)
            if room < 0:
                part = replace(digest, messages=digest.messages[:count], through_seq=stored.seq - 1)
                return [*fitting, part] if count else fitting
        fitting.append(digest)
    return fitting
