"""/v1/merge"""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler.api_gateway import Router
from pydantic import BeforeValidator, Field

from twotier.errors import Forbidden, InvalidInput
from twotier.handlers.auth.named_ids import USER_ID_RULE, is_user_id
from twotier.handlers.http.request import caller, log_degraded, services, user
from twotier.models.basics import Input, user_key
from twotier.models.merges import Merged

router = Router()


def _checked(value: Any) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or text.isspace() or not is_user_id(text):
        raise ValueError(f"must be {USER_ID_RULE}")
    return text


class MergeBody(Input):
    from_user_id: Annotated[str, BeforeValidator(_checked)] = Field(
        description="The guest, who is forgotten afterwards."
    )


@router.post("/v1/merge", operation_id="merge", summary="Move a guest's memory to this user")
def merge(body: MergeBody) -> Merged:
    if not caller().trusted:
        raise Forbidden("A merge needs the server key. Have your server send it.")
    guest = user_key(body.from_user_id)
    if guest == user():
        raise InvalidInput(
            "from_user_id: is this user. Name the guest here, and the user in X-User-Id."
        )
    merged = services().merger.merge(guest, user())
    return merged.model_copy(update={"degraded": log_degraded(merged.degraded)})
