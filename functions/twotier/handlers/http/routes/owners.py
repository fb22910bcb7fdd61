"""/v1/users and /v1/groups, which take the server key and act for nobody."""

from aws_lambda_powertools.event_handler.api_gateway import Router

from twotier.errors import Conflict, InvalidInput
from twotier.handlers.http.request import services, user
from twotier.handlers.http.routes.fields import Cursor, Limit, PathId
from twotier.models.basics import FrozenModel, group_key, is_group
from twotier.models.members import ListedUser
from twotier.models.memories import Counts

router = Router()


class UserPage(FrozenModel):
    users: list[ListedUser]
    next_cursor: str | None


@router.get("/v1/users", operation_id="listUsers", summary="List the users whose ids are kept")
def list_users(limit: Limit = 50, cursor: Cursor = None) -> UserPage:
    if not services().settings.keep_user_ids:
        raise Conflict(
            "The stores know users only by a hash. Set TWOTIER_KEEP_USER_IDS=true, and each is "
            "listed from their next write."
        )
    page = services().members.users(limit, cursor)
    return UserPage(users=page.items, next_cursor=page.next_cursor)


@router.delete(
    "/v1/groups/<group_id>", operation_id="forgetGroup", summary="Forget a group, and no member"
)
def forget_group(group_id: PathId) -> Counts:
    group = group_key(group_id)
    if is_group(user()) and user() != group:
        raise InvalidInput("X-Group-Id names another group. Leave it out. Nothing was deleted.")
    return services().editor.forget(group)
