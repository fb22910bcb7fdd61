"""A turn that is stored late meets the deletes that came after it, as if it had been on time."""

from dataclasses import dataclass

from twotier.adapters.postgres.memory.deletes import delete_learned_from
from twotier.adapters.postgres.transcript.cuts import Cut, remove_from
from twotier.adapters.postgres.transcript.sessions import WindowRules, find_session
from twotier.adapters.postgres.users import LockedUser, lock_user
from twotier.models.basics import microseconds
from twotier.models.messages import Message, ToolCall, ToolResult, Turn, parts_of


@dataclass(frozen=True)
class Remains:
    messages: list[Message]
    muted: frozenset[str] = frozenset()
    """The ids of those that were withdrawn, or that answer one that was withdrawn or deleted."""


def is_forgotten(user: LockedUser, turn: Turn) -> bool:
    """Whether its owner or its author has been forgotten since it began."""
    if turn.began_at is None:
        return False
    # With the author locked too, their forget either is seen here or will see this turn.
    writers = [user, lock_user(user.db, turn.author)] if turn.author else [user]
    return any(writer.forgotten_version >= microseconds(turn.began_at) for writer in writers)


def after_deletes(user: LockedUser, turn: Turn, rules: WindowRules) -> Remains:
    if turn.began_at is None:
        return Remains(turn.messages)
    if is_forgotten(user, turn):
        return Remains([])
    deletes = _Deletes(user, turn, microseconds(turn.began_at))
    deletes.complete_cuts(rules)
    kept, muted = [], set()
    in_reply = bool(turn.reply_to and deletes.removed(turn.reply_to))
    is_question = False
    for position, message in enumerate(turn.messages):
        # One reply answers several questions in a row.
        follows_question = is_question
        is_tool = _is_tool_traffic(message)
        is_question = message.role == "user" and not is_tool
        if is_question and not follows_question:
            in_reply = False
        if version := deletes.version_that_took(position, message):
            # The delete could not know the content, by which a resend is recognised.
            user.add_tombstones([(deletes.subject("message", message.id), message.digest)], version)
        else:
            kept.append(message)
            is_reply = in_reply and not is_question and message.role != "system"
            if is_reply or deletes.removed(message.id):
                muted.add(message.id)
        if (is_question or is_tool) and (version or message.id in muted):
            in_reply = True
    return Remains(kept, frozenset(muted))


def _is_tool_traffic(message: Message) -> bool:
    parts = parts_of(message.content)
    return message.role == "tool" or any(isinstance(p, ToolCall | ToolResult) for p in parts)


def _cut_late(user: LockedUser, name: str, cut: Cut, version: int, rules: WindowRules) -> None:
    user.add_tombstones([(user.subject("cut", name), bytes(cut))], version)
    session = find_session(user, name)
    if session and (deleted := remove_from(user, session, cut, rules, until=version)):
        delete_learned_from(user, name, deleted)
        user.changed(facts=True, erased=True)


class _Deletes:
    """The tombstones that concern a turn and are younger than it."""

    def __init__(self, user: LockedUser, turn: Turn, began: int) -> None:
        self._user, self._turn = user, turn
        self._first_seq = microseconds(turn.received_at)
        ids = [message.id for message in turn.messages] + [turn.reply_to or ""]
        kinds = ("message", "and_later", "withdrawn")
        subjects = [self.subject(kind, id_) for kind in kinds for id_ in ids]
        deleted = user.tombstones([self.subject("session"), self.subject("cut"), *subjects])
        self._found: dict[bytes, dict[bytes, int]] = {}
        for (subject, content), version in deleted.items():
            if version >= began:
                self._found.setdefault(subject, {})[content] = version
        self._cuts = {Cut.read(content): v for content, v in self._under("cut").items()}

    def subject(self, kind: str, *message_id: str) -> bytes:
        return self._user.subject(kind, self._turn.session_id, *message_id)

    def version(self, kind: str, *message_id: str) -> int:
        return max(self._under(kind, *message_id).values(), default=0)

    def removed(self, message_id: str) -> bool:
        return bool(self.version("message", message_id) or self.version("withdrawn", message_id))

    def complete_cuts(self, rules: WindowRules) -> None:
        """An `and_later` that named one of these messages could not tell what came later."""
        for position, message in enumerate(self._turn.messages):
            for content, version in self._under("and_later", message.id).items():
                cut = Cut(self._first_seq + position, Cut.read(content).with_system)
                _cut_late(self._user, self._turn.session_id, cut, version, rules)
                self._cuts[cut] = version

    def version_that_took(self, position: int, message: Message) -> int:
        """0 if no delete did."""
        versions = [self.version("session"), self.version("message", message.id)]
        for cut, version in self._cuts.items():
            is_later = self._first_seq + position >= cut.seq
            if is_later and (cut.with_system or message.role != "system"):
                versions.append(version)
        if question := self._turn.reply_to:
            # A reply goes with its question only if it was still being written.
            asked = self._under("message", question).values()
            versions += [version for version in asked if version <= self._first_seq]
        return max(versions)

    def _under(self, kind: str, *message_id: str) -> dict[bytes, int]:
        return self._found.get(self.subject(kind, *message_id), {})
