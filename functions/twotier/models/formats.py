"""The shapes in which messages are recorded and given back."""

from typing import Any, Literal

from pydantic import Field

from twotier.models.recall import BaseContext

VendorFormat = Literal["openai", "openai-responses", "anthropic", "bedrock"]
Format = Literal["twotier", VendorFormat]


class VendorContext(BaseContext):
    """A context that was asked for with a vendor's `format`."""

    format: VendorFormat
    messages: list[dict[str, Any]] = Field(
        description="The window, oldest first, ready to send to that vendor."
    )
