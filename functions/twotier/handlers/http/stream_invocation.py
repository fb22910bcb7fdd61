"""What Lambda Web Adapter says about an invocation, in the two headers that it sets."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, ValidationError

from twotier.models.basics import FrozenModel

_RequestId = Annotated[str, Field(pattern=r"^[!-~]{1,128}$")]
_LAMBDA_MAX_SECONDS = 900


class _Context(FrozenModel):
    front_door_id: _RequestId | None = Field(None, alias="requestId")
    request_id: _RequestId | None = None
    deadline: int | None = Field(None, description="In milliseconds since 1970.")


@dataclass(frozen=True)
class Invocation:
    request_id: str
    deadline_ms: int | None

    @classmethod
    def of(cls, headers: Mapping[str, str]) -> "Invocation":
        request = _context(headers.get("x-amzn-request-context", ""))
        function = _context(headers.get("x-amzn-lambda-context", ""))
        request_id = request.front_door_id or function.request_id or str(uuid.uuid4())
        return cls(request_id, function.deadline)

    def remaining_seconds(self) -> float | None:
        """Until Lambda ends the function. None outside Lambda."""
        if self.deadline_ms is None:
            return None
        return min(max(self.deadline_ms / 1000 - time.time(), 1), _LAMBDA_MAX_SECONDS)


def _context(header: str) -> _Context:
    try:
        return _Context.model_validate_json(header)
    except ValidationError:  # the server also runs with no adapter in front of it
        return _Context.model_validate({})
