"""Finds which of the things that a model call was shown have been removed since."""

from dataclasses import replace

from twotier.adapters.postgres.memory import checks
from twotier.adapters.postgres.memory.claims import read_profile
from twotier.adapters.postgres.users import LockedUser
from twotier.core.memory.overtaken import Removed, what_stands
from twotier.models.batches import Batch, DueDigest, DueSummary, ExtractionResult, RepeatSearch


def after_deletes(
    user: LockedUser, batch: Batch, result: ExtractionResult
) -> tuple[Batch, ExtractionResult] | None:
    """What may still be stored. None if nothing may."""
    if user.erased_version == batch.erased_version:
        return batch, result
    if max(user.forgotten_version, user.merged_version) > batch.erased_version:
        return None
    # A search stores no text, so it does not matter what has become of its hits.
    asked = replace(batch.check, hits=[]) if isinstance(batch.check, RepeatSearch) else batch.check
    if asked and checks.read(user, asked.row) != asked:
        return None
    removed = _removed(user, batch)
    return what_stands(batch, result, removed) if removed else (batch, result)


def _removed(user: LockedUser, batch: Batch) -> Removed:
    shown = {stored.row: stored.session_id for stored in batch.shown_messages}
    messages = user.db.execute(
        """
        SELECT m.id, m.muted, m.extraction, s.name
        FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
        WHERE m.id = ANY(%s) AND s.user_id = %s
        """,
        [list(shown), user.id],
    )
    stored = [row for row in messages if shown[row.id] == row.name]
    known = {memory.row for memory in batch.background.memories}
    current = user.db.execute(
        "SELECT id FROM twotier.claims WHERE id = ANY(%s) AND user_id = %s AND replaced_by IS NULL",
        [list(known), user.id],
    )
    facts = read_profile(user.db, user.id).values
    return Removed(
        messages=shown.keys() - {row.id for row in stored if not row.muted},
        memories=known - {row.id for row in current},
        facts={key for key, value in batch.background.facts.items() if facts.get(key) != value},
        notes=_dropped_notes(user, batch),
        unread={row.id for row in stored if row.extraction == "pending"}
        & {new.row for new in batch.messages},
    )


def _dropped_notes(user: LockedUser, batch: Batch) -> set[str]:
    notes: list[DueDigest | DueSummary] = [
        *batch.digests,
        *([batch.summary] if batch.summary else []),
    ]
    sessions = user.db.execute(
        "SELECT name, summary, digest FROM twotier.sessions WHERE user_id = %s AND name = ANY(%s)",
        [user.id, [note.session_id for note in notes]],
    )
    kept = {row.name: [None, row.summary, row.digest] for row in sessions}
    return {note.session_id for note in notes if note.text not in kept.get(note.session_id, [])}
