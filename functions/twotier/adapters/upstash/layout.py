"""What we keep in Redis.

    PREFIX:USER:facts           hash: the facts, plus `.version` and `.notes`
    PREFIX:USER:window:SESSION  list: a JSON message each, then "VERSION INDEXED_AT {notes}"
    PREFIX:USER:windows         sorted set: the user's window keys, so that forget needs no SCAN
    PREFIX:USER:groups          sorted set: the groups that they wrote in while Postgres was down
    PREFIX:USER:fence           the version of the last delete, for an hour
    PREFIX:USER:tokens:DAY      hash: the tokens that a JWT user has used, until the day ends

USER and SESSION are hashes, so no id can collide with another or act as a pattern. A value that is
incomplete or unreadable counts as missing, and is rebuilt from Postgres.

Upstash takes and gives at most 10 MB a request, and a window is written and read in one. So a
message that is over its share of the window is left to Postgres, and a gap marks its place.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from twotier.models.basics import UserKey, digest
from twotier.models.memories import Profile
from twotier.models.messages import Message
from twotier.models.mirror import Window


@dataclass(frozen=True)
class Keys:
    prefix: str
    user: UserKey

    @property
    def facts(self) -> str:
        return f"{self.prefix}:{self.user}:facts"

    @property
    def fence(self) -> str:
        return f"{self.prefix}:{self.user}:fence"

    @property
    def index(self) -> str:
        return f"{self.prefix}:{self.user}:windows"

    @property
    def groups(self) -> str:
        return f"{self.prefix}:{self.user}:groups"

    def tokens(self, day: date) -> str:
        return f"{self.prefix}:{self.user}:tokens:{day}"

    def window(self, session_id: str) -> str:
        return f"{self.prefix}:{self.user}:window:{digest(session_id).hex()}"


# Opens the entry of an edit that is still on its way to Postgres.
_EDIT = '{"replace":true,'
_GAP = "{}"
_WINDOW_BYTES = 8_000_000


def entries(messages: Sequence[Message], size: int, *, are_edits: bool = False) -> list[str]:
    start = _EDIT if are_edits else "{"
    whole = (start + message.model_dump_json().removeprefix("{") for message in messages[-size:])
    return [entry if len(json.dumps(entry)) <= _WINDOW_BYTES // size else _GAP for entry in whole]


def notes(window: Window) -> str:
    return json.dumps({"total": window.total, "summary": window.summary, "state": window.state})


def read_window(session_id: str, held: Sequence[str], size: int) -> Window | None:
    try:
        *listed, trailer = held
        version, _indexed_at, raw_notes = trailer.split(" ", 2)
        found = json.loads(raw_notes)
        by_id: dict[str, Message] = {}
        # While Postgres is down, nothing else stops a resent message from showing twice.
        for entry in listed:
            if entry == _GAP:
                by_id.clear()
                continue
            message = Message.model_validate_json(entry)
            old = by_id.get(message.id)
            may_replace = old and (old.role != "system" or message.role == "system")
            if old is None or (may_replace and entry.startswith(_EDIT)):
                by_id[message.id] = message
        if len(listed) < min(found["total"], size):
            return None
        messages = list(by_id.values())[-size:]
        total, summary, state = found["total"], found["summary"], found["state"]
        return Window(session_id, int(version), messages, total, summary, state, _GAP not in listed)
    except (ValueError, KeyError):
        return None


def fields(profile: Profile) -> list[str]:
    """Names and values by turns. No fact's key can start with a dot."""
    ends_at = {key: moment.isoformat() for key, moment in profile.ends_at.items()}
    pairs = {".notes": json.dumps({"count": len(profile.values), "ends_at": ends_at})}
    return [text for pair in (pairs | profile.values).items() for text in pair]


def read_profile(held: Mapping[str, str]) -> Profile | None:
    try:
        found = json.loads(held[".notes"])
        values = {key: value for key, value in held.items() if not key.startswith(".")}
        ends_at = {key: datetime.fromisoformat(text) for key, text in found["ends_at"].items()}
        complete = len(values) == found["count"]
        return Profile(int(held[".version"]), values, ends_at) if complete else None
    except (ValueError, KeyError):
        return None
