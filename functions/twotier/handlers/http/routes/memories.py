"""/v1/memories"""

from typing import Annotated

from aws_lambda_powertools.event_handler.api_gateway import Router
from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import Field

from twotier.handlers.http.request import caller, log_degraded, services, user
from twotier.handlers.http.routes.fields import PREVIEW, Cursor, Deleted, Limit, PathKey, Stored
from twotier.handlers.http.routes.selection import AgentQuery, FilterQuery, selection
from twotier.models.basics import MAX_ITEMS, Degraded, FrozenModel, Input
from twotier.models.memories import EditRequest, Memory, MemoryHistory, NewMemory
from twotier.models.previews import DeletePreview
from twotier.models.scopes import Agent
from twotier.text.clean import storable

router = Router()

_MEMORY = "/v1/memories/<memory_id>"


class RememberRequest(Input):
    memories: list[NewMemory] = Field(min_length=1, max_length=MAX_ITEMS, fail_fast=True)
    agent: Agent | None = Field(None, description="Defaults to that of each one's sources.")


class EditedMemory(MemoryHistory):
    degraded: list[Degraded]


class MemoryPage(FrozenModel):
    memories: list[Memory]
    next_cursor: str | None


@router.post("/v1/memories", operation_id="addMemories", summary="Save memories directly")
def add_memories(body: RememberRequest) -> Stored:
    ids, degraded = services().editor.add_memories(caller(), body.memories, body.agent)
    return Stored(ids=ids, degraded=log_degraded(degraded))


@router.get("/v1/memories", operation_id="listMemories", summary="List memories, last saved first")
def list_memories(
    limit: Limit = 100,
    cursor: Cursor = None,
    history: Annotated[bool, Query(description="Add those that no longer hold.")] = False,
    q: Annotated[
        str | None, Query(max_length=1000, description="Only those that have all of these words.")
    ] = None,
    agent: AgentQuery = None,
    filter: FilterQuery = None,
) -> MemoryPage:
    search = storable(q or "")
    page = services().listings.memories(
        user(),
        limit,
        cursor,
        with_history=history,
        search=search,
        selection=selection(agent, filter),
    )
    return MemoryPage(memories=page.items, next_cursor=page.next_cursor)


@router.get(_MEMORY, operation_id="getMemory", summary="Get a memory and its history")
def get_memory(memory_id: PathKey, filter: FilterQuery = None) -> MemoryHistory:
    return services().listings.memory(user(), memory_id, selection(None, filter))


@router.patch(_MEMORY, operation_id="editMemory", summary="Reword, pin, retype or tag a memory")
def edit_memory(memory_id: PathKey, body: EditRequest) -> EditedMemory:
    memory_id, degraded = services().editor.edit_memory(caller(), memory_id, body)
    return EditedMemory(**dict(get_memory(memory_id)), degraded=log_degraded(degraded))


@router.delete(_MEMORY, operation_id="deleteMemory", summary="Delete a memory")
def delete_memory(memory_id: PathKey) -> Deleted:
    return Deleted.of(*services().editor.delete_memory(user(), memory_id))


@router.get(
    _MEMORY + PREVIEW, operation_id="previewDeleteMemory", summary="Preview a memory's delete"
)
def preview_delete_memory(memory_id: PathKey) -> DeletePreview:
    return services().editor.preview_memory(user(), memory_id)
