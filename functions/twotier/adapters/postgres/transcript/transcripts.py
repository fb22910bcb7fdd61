"""Records turns: each message once, and none that was deleted."""

from collections.abc import Callable, Container, Sequence
from datetime import datetime
from typing import Any

from psycopg.types.json import Json

from twotier.adapters.postgres import rows
from twotier.adapters.postgres.database import Connection, Database
from twotier.adapters.postgres.merging.guests import (
    follow_merges,
    follow_session,
    note_forwarded,
    refuse_during_merge,
)
from twotier.adapters.postgres.search import unfinished
from twotier.adapters.postgres.transcript.cuts import seq_of
from twotier.adapters.postgres.transcript.details import edit_session
from twotier.adapters.postgres.transcript.incognito import incognito_ids, open_unexpired
from twotier.adapters.postgres.transcript.late_turns import after_deletes
from twotier.adapters.postgres.transcript.messages import MessageRow, insert_messages, unseen
from twotier.adapters.postgres.transcript.replacements import (
    Edit,
    find_edits,
    keep_places,
    remove_replaced,
    replace_metadata,
)
from twotier.adapters.postgres.transcript.scopes import join_scope, placed
from twotier.adapters.postgres.transcript.sessions import (
    WindowRules,
    move_window,
    restart_summary,
    rewind_digest,
    start_no_later,
)
from twotier.adapters.postgres.users import USER_ID, LockedUser, lock_user
from twotier.adapters.postgres.writers import keep_id, lock_to_write
from twotier.errors import Conflict
from twotier.models.basics import UserKey, microseconds
from twotier.models.messages import Keep, Message, Session, SessionEdit, Turn, reply_id
from twotier.models.mirror import Append, Change


class PostgresTranscripts:
    def __init__(self, database: Database, rules: WindowRules) -> None:
        self._database = database
        self._rules = rules

    def record(self, turn: Turn, *, queued: bool = False) -> Append | None:
        """Stores what is new. None means that a delete overtook a late turn.

        A turn that was `queued` goes where it would have gone when it was received.
        """

        def write(db: Connection) -> Append | None:
            user = lock_user(db, turn.user)
            sent = follow_merges(user, turn)
            sent = placed(user, sent, self._rules) if queued else sent
            remains = after_deletes(user, sent, self._rules)
            if not remains.messages:
                return None
            if turn.reply_to:
                _end_lease(db, sent.user, sent.session_id, turn.reply_to)
            left = sent.model_copy(update={"messages": remains.messages})
            return self._append(user, left, remains.muted, queued=queued)

        return self._database.transact(write, self._time_for(turn))

    def replace(self, turn: Turn, *, queued: bool = False) -> Append | Change | None:
        """Like `record`, for deliberate edits. It gives a Change if a stored message went."""

        def write(db: Connection) -> Append | Change | None:
            user = lock_user(db, turn.user)
            sent = follow_merges(user, turn)
            sent = placed(user, sent, self._rules) if queued else sent
            edits = find_edits(user, sent)
            # An edit has its place already, so a cut further down the session does not take it.
            remains = after_deletes(user, _without(sent, edits), self._rules)
            if not edits and not remains.messages:
                return None
            messages = [edit.message for edit in edits] + remains.messages
            kept = {edit.message.id: edit.metadata for edit in edits if edit.metadata}
            left = sent.model_copy(
                update={"messages": messages, "message_metadata": kept | sent.message_metadata}
            )
            replace_metadata(user, left)
            remove_replaced(user, left, edits, self._rules)
            muted = remains.muted | {edit.message.id for edit in edits if edit.withdrawn}
            append = self._append(user, left, muted, edits, queued=queued)
            return user.changed([sent.session_id], facts=True, erased=True) if edits else append

        return self._database.transact(write, self._time_for(turn))

    def ask(self, turn: Turn, replying_until: datetime) -> tuple[Append, Message | None]:
        """Records a question, and gives its stored reply or else the sole right to write one."""

        def write(db: Connection) -> tuple[Append, Message | None]:
            user = lock_user(db, turn.user)
            refuse_during_merge(user, turn.session_id)
            append = self._append(user, turn)
            return append, _reply_or_lease(user, turn, replying_until)

        return self._database.transact(write, self._time_for(turn))

    def abandon_reply(self, user: UserKey, session_id: str, message_id: str) -> None:
        self._database.run(lambda db: _end_lease(db, user, session_id, message_id))

    def set_state(self, user: UserKey, session_id: str, state: dict[str, Any]) -> Append:
        def write(db: Connection) -> Append:
            locked = lock_to_write(db, user)
            follow_session(locked, session_id)
            session = open_unexpired(locked, session_id, self._rules)
            db.execute(
                "UPDATE twotier.sessions SET state = %s, state_version = %s WHERE id = %s",
                [Json(state), locked.version, session.id],
            )
            return move_window(locked, session, self._rules)

        return self._database.transact(write)

    def edit_session(self, user: UserKey, session_id: str, edit: SessionEdit) -> Session:
        return self._database.transact(
            lambda db: edit_session(lock_to_write(db, user), session_id, edit)
        )

    def index_rest(self, user: UserKey, has_time: Callable[[], bool]) -> None:
        unfinished.index_rest(self._database, user, has_time)

    def _time_for(self, turn: Turn) -> float:
        return self._database.time_to_store(message.text for message in turn.messages)

    def _append(
        self,
        user: LockedUser,
        turn: Turn,
        muted: Container[str] = (),
        edits: Sequence[Edit] = (),
        *,
        queued: bool = False,
    ) -> Append:
        session = open_unexpired(user, turn.session_id, self._rules, turn.received_at)
        note_forwarded(user, session.id, turn)
        incognito = incognito_ids(user, session, turn, edits, self._rules, queued=queued)
        metadata = join_scope(user, session, turn, queued=queued)
        messages = unseen(user, session, turn)
        first_seq = microseconds(turn.received_at)
        if not queued:
            first_seq = max(first_seq, session.last_seq + 1)
        elif messages:
            # It may be in the queue because indexing it took too long.
            user.db.index_bytes_left = 0
            restart_summary(user, session, first_seq)
            rewind_digest(user, session, first_seq)
        if messages:
            start_no_later(user, session, min(message.created_at for message in messages))
        places = {edit.message.id: edit.seq for edit in edits}
        authors = {edit.message.id: edit.author for edit in edits}
        new = [
            MessageRow(
                m,
                places.get(m.id, first_seq + n),
                _extraction(m, turn.keep),
                m.id in muted,
                metadata.get(m.id),
                turn.author or authors.get(m.id),
                m.id in incognito,
            )
            for n, m in enumerate(messages)
        ]
        insert_messages(user, session.id, new)
        keep_id(user.db, user.key, turn.owner_name)
        keep_id(user.db, turn.author, turn.author_name)
        if turn.requires and not queued and seq_of(user, session, turn.requires) is None:
            raise Conflict(
                "requires: that message was deleted or never stored, so nothing was recorded."
            )
        keep_places(user, session, edits)
        return move_window(user, session, self._rules, messages)


def _without(turn: Turn, edits: Sequence[Edit]) -> Turn:
    edited = {(edit.message.id, edit.message.digest) for edit in edits}
    others = [message for message in turn.messages if (message.id, message.digest) not in edited]
    return turn.model_copy(update={"messages": others})


def _extraction(message: Message, keep: Keep) -> str:
    if keep == "transcript" or message.role == "system":
        return "skipped"
    # Only the user's own words teach anything. The others are shown beside them.
    return "pending" if message.role == "user" else "done"


def _reply_or_lease(user: LockedUser, turn: Turn, until: datetime) -> Message | None:
    [question] = turn.messages
    found = user.db.execute(
        """
        SELECT m.* FROM twotier.messages m JOIN twotier.sessions s ON s.id = m.session_id
        WHERE s.user_id = %s AND s.name = %s AND m.name IN (%s, %s)
        """,
        [user.id, turn.session_id, question.id, reply_id(question.id)],
    )
    by_name = {row.name: row for row in found}
    asked = by_name.get(question.id)
    if asked is None or asked.digest != question.digest:
        raise Conflict("message_id: this message was deleted. Send it with a new id.")
    if reply := by_name.get(reply_id(question.id)):
        return rows.message(reply)
    # A lease that ends at `until` is our own, from a try whose commit went unconfirmed.
    if asked.replying_until not in (None, until) and asked.replying_until > turn.received_at:
        raise Conflict(
            "message_id: the reply is still being written. Ask again shortly.",
            retry_after_seconds=2,
        )
    user.db.execute(
        "UPDATE twotier.messages SET replying_until = %s WHERE id = %s", [until, asked.id]
    )
    return None


def _end_lease(db: Connection, user: UserKey, session_id: str, message_id: str) -> None:
    db.execute(
        f"""
        UPDATE twotier.messages m SET replying_until = NULL FROM twotier.sessions s
        WHERE s.user_id = {USER_ID} AND s.name = %(session)s
            AND m.session_id = s.id AND m.name = %(message)s
        """,
        {"user": user, "session": session_id, "message": message_id},
    )
