"""/v1/me"""

from aws_lambda_powertools.event_handler.api_gateway import Router

from twotier.handlers.http.request import services, user
from twotier.models.memories import Counts, Status

router = Router()


@router.get("/v1/me", operation_id="me", summary="Count what is stored and what is pending")
def me() -> Status:
    return services().listings.status(user(), services().embedder.name)


@router.delete("/v1/me", operation_id="forget", summary="Forget the user in every store")
def forget() -> Counts:
    return services().editor.forget(user())
