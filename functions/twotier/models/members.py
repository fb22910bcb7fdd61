"""Users, as the server sees them from outside their own memory."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from twotier.models.basics import FrozenModel


class ListedUser(FrozenModel):
    id: str
    active_at: Annotated[datetime, AfterValidator(lambda moment: moment.astimezone(UTC))] = Field(
        description="When they last wrote, in their own memory or in a group."
    )
