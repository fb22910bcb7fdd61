"""/v1/agents"""

from aws_lambda_powertools.event_handler.api_gateway import Router

from twotier.errors import InvalidInput
from twotier.handlers.http.request import services, user
from twotier.handlers.http.routes.fields import Deleted, PathId
from twotier.models.scopes import ALL_AGENTS

router = Router()


@router.delete(
    "/v1/agents/<agent>", operation_id="deleteAgent", summary="Delete one agent's share of memory"
)
def delete_agent(agent: PathId) -> Deleted:
    if agent == ALL_AGENTS:
        raise InvalidInput('agent: "*" is for reading. Name one agent, or send DELETE /v1/me.')
    return Deleted.of(*services().editor.delete_agent(user(), agent))
