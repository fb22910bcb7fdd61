"""/v1/export and /v1/import"""

from aws_lambda_powertools.event_handler.api_gateway import Router
from pydantic import Field

from twotier.handlers.http.request import caller, log_degraded, services
from twotier.handlers.http.routes.fields import Cursor, Limit
from twotier.handlers.http.routes.selection import AgentQuery, FilterQuery, selection
from twotier.models.basics import MAX_ITEMS, Degraded, FrozenModel
from twotier.models.transfer import ExportPage

router = Router()


class Imported(FrozenModel):
    imported: int
    skipped: int = Field(
        description="Records that are here already, were deleted, or are marked for another owner."
    )
    degraded: list[Degraded]


@router.get("/v1/export", operation_id="export", summary="Export the user, a page at a time")
def export(
    limit: Limit = MAX_ITEMS,
    cursor: Cursor = None,
    agent: AgentQuery = None,
    filter: FilterQuery = None,
) -> ExportPage:
    return services().transfer.export(caller(), limit, cursor, selection(agent, filter))


@router.post("/v1/import", operation_id="import", summary="Import one page of an export")
def import_page(body: ExportPage) -> Imported:
    added, degraded = services().transfer.add(caller(), body.records)
    skipped = len(body.records) - added
    return Imported(imported=added, skipped=skipped, degraded=log_degraded(degraded))
