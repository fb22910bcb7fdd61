"""A guest's memory on its way to a user."""

from dataclasses import dataclass

from pydantic import Field

from twotier.models.basics import Degraded, UserKey, digest
from twotier.models.ids import MAX_ID_CHARS
from twotier.models.memories import Counts


class Merged(Counts):
    """What the guest had. A repeat gives the same."""

    renamed: dict[str, str] = Field(
        description="The new id of each session whose id was taken, by its old one."
    )
    degraded: list[Degraded]


@dataclass(frozen=True)
class Forwarding:
    """Where a write goes that came too late for the guest."""

    user: UserKey
    session_id: str
    former_id: str
    merge_row: int
    version: int


class Moved(Exception):
    """No failure: the write is to be made again as the user."""

    def __init__(self, to: Forwarding) -> None:
        self.to = to


def with_suffix(session_id: str, suffix: str) -> str:
    if len(session_id + suffix) <= MAX_ID_CHARS:
        return session_id + suffix
    ending = digest(session_id).hex() + suffix
    return session_id[: MAX_ID_CHARS - len(ending)] + ending
