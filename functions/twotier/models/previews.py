"""What a delete would do, before it is done."""

from pydantic import Field

from twotier.models.basics import FrozenModel
from twotier.models.memories import Counts

MAX_PREVIEWED = 50
MAX_PREVIEW_CHARS = 300

_TEXT = f"Its first {MAX_PREVIEW_CHARS} characters."


class PreviewedMessage(FrozenModel):
    session_id: str
    message_id: str
    text: str | None = Field(description=f"{_TEXT} Null for a message in the archive.")


class PreviewedMemory(FrozenModel):
    id: str
    text: str = Field(description=_TEXT)


class PreviewedFact(FrozenModel):
    key: str
    value: str


class Affected(FrozenModel):
    """Each list holds at most 50."""

    messages: list[PreviewedMessage] = Field(default_factory=list)
    memories: list[PreviewedMemory] = Field(default_factory=list)
    facts: list[PreviewedFact] = Field(default_factory=list)


class DeletePreview(Counts):
    """The counts that the delete would give now, and what it would touch."""

    deleted: Affected = Field(description="What would be gone.")
    withdrawn: Affected = Field(
        description="What would stay stored, but be out of recall and of other sessions' contexts. "
        "The worker may find repeats later, which a preview cannot know."
    )
    restored: Affected = Field(description="What would become current again.")
    truncated: bool = Field(False, description=f"A list was cut to {MAX_PREVIEWED} entries.")
