"""/v1/sessions"""

from typing import Annotated, Any, Literal

from aws_lambda_powertools.event_handler.api_gateway import Router
from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import Field, field_validator, model_validator

from twotier.core.recording.recorder import new_turn
from twotier.handlers.http.request import caller, log_degraded, services, user
from twotier.handlers.http.routes.fields import PREVIEW, Cursor, Deleted, Limit, PathId, Stored
from twotier.handlers.http.routes.formats import MessageFormat, recorded, with_our_messages
from twotier.handlers.http.routes.selection import AgentQuery, FilterQuery, selection
from twotier.models.basics import MAX_ITEMS, Degraded, FrozenModel, Id, Input
from twotier.models.messages import Keep, ListedMessage, NewMessage, Session, SessionEdit, Turn
from twotier.models.previews import DeletePreview
from twotier.models.scopes import Agent, Metadata

router = Router()

_SESSION = "/v1/sessions/<session_id>"
_MESSAGES = f"{_SESSION}/messages"
_MESSAGE = f"{_MESSAGES}/<message_id>"
_AndLater = Annotated[bool, Query(description="For edit and regenerate.")]
_Order = Annotated[Literal["asc", "desc"], Query(description="`desc` gives the newest first.")]


class RecordRequest(Input):
    messages: list[NewMessage] = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)
    format: MessageFormat = "twotier"
    keep: Keep = Field(
        "all",
        description="`transcript`: searchable, but nothing is extracted. "
        "`window`: incognito, which a session's first write decides.",
    )
    replace: bool = Field(
        False,
        strict=True,
        description="These are deliberate edits. Each replaces the stored message of its id, and "
        "is stored even if that text was deleted before.",
    )
    agent: Agent | None = Field(None, description="The session's, fixed by its first write.")
    metadata: Metadata | None = Field(None, description="Added to the session's metadata.")
    requires: Id | None = Field(
        None,
        description="A message's id. Unless the session then has it, this is a 409 and stores "
        "nothing. It keeps a reply out if its question was deleted meanwhile.",
    )

    @model_validator(mode="before")
    @classmethod
    def _in_our_format(cls, body: Any) -> Any:
        return with_our_messages(body)

    @field_validator("messages", mode="before")
    @classmethod
    def _without_extraction(cls, messages: Any) -> Any:
        """So that a listed message can be recorded as it is."""
        for message in messages if isinstance(messages, list) else []:
            if isinstance(message, dict):
                message.pop("extraction", None)
        return messages


class StateRequest(Input):
    state: dict[str, Any]


class State(FrozenModel):
    state: dict[str, Any]
    degraded: list[Degraded]


class SessionPage(FrozenModel):
    sessions: list[Session]
    next_cursor: str | None


class MessagePage(FrozenModel):
    messages: list[ListedMessage]
    next_cursor: str | None


@router.post(_MESSAGES, operation_id="record", summary="Record messages")
def record(session_id: PathId, body: RecordRequest) -> Stored:
    def turn_of(messages: list[NewMessage]) -> Turn:
        return new_turn(
            caller(),
            session_id,
            messages,
            body.keep,
            replace=body.replace,
            agent=body.agent,
            metadata=body.metadata,
        ).model_copy(update={"requires": body.requires})

    return recorded(turn_of, body.messages, body.format)


@router.get("/v1/sessions", operation_id="listSessions", summary="List sessions, newest first")
def list_sessions(
    limit: Limit = 50, cursor: Cursor = None, agent: AgentQuery = None, filter: FilterQuery = None
) -> SessionPage:
    page = services().listings.sessions(user(), limit, cursor, selection(agent, filter))
    return SessionPage(sessions=page.items, next_cursor=page.next_cursor)


@router.get(_SESSION, operation_id="getSession", summary="Get a session")
def get_session(session_id: PathId) -> Session:
    return services().listings.session(user(), session_id)


@router.patch(_SESSION, operation_id="updateSession", summary="Set a session's title or metadata")
def edit_session(session_id: PathId, body: SessionEdit) -> Session:
    return services().transcripts.edit_session(user(), session_id, body)


@router.get(_MESSAGES, operation_id="listMessages", summary="List messages, oldest first")
def list_messages(
    session_id: PathId,
    limit: Limit = 100,
    cursor: Cursor = None,
    order: _Order = "asc",
    filter: FilterQuery = None,
) -> MessagePage:
    listings, trusted = services().listings, caller().trusted
    page = listings.messages(
        user(),
        session_id,
        limit,
        cursor,
        with_system=trusted,
        newest_first=order == "desc",
        selection=selection(None, filter),
    )
    return MessagePage(messages=page.items, next_cursor=page.next_cursor)


@router.delete(_SESSION, operation_id="deleteSession", summary="Delete a session")
def delete_session(session_id: PathId) -> Deleted:
    return Deleted.of(*services().editor.delete_session(user(), session_id))


@router.get(
    _SESSION + PREVIEW, operation_id="previewDeleteSession", summary="Preview a session's delete"
)
def preview_delete_session(session_id: PathId) -> DeletePreview:
    return services().editor.preview_session(user(), session_id)


@router.delete(_MESSAGE, operation_id="deleteMessage", summary="Delete a message")
def delete_message(session_id: PathId, message_id: PathId, and_later: _AndLater = False) -> Deleted:
    editor = services().editor
    return Deleted.of(*editor.delete_message(caller(), session_id, message_id, and_later=and_later))


@router.get(
    _MESSAGE + PREVIEW, operation_id="previewDeleteMessage", summary="Preview a message's delete"
)
def preview_delete_message(
    session_id: PathId, message_id: PathId, and_later: _AndLater = False
) -> DeletePreview:
    return services().editor.preview_message(caller(), session_id, message_id, and_later=and_later)


@router.put(f"{_SESSION}/state", operation_id="setState", summary="Set an agent's scratch state")
def set_state(session_id: PathId, body: StateRequest) -> State:
    degraded = services().recorder.set_state(user(), session_id, body.state)
    return State(state=body.state, degraded=log_degraded(degraded))
