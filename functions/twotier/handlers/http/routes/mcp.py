"""/mcp. The protocol and the tools load on its first call, so other routes do not pay for them."""

import json

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.api_gateway import Router

router = Router()


@router.post("/mcp", include_in_schema=False)  # it describes itself, through tools/list
def mcp():  # type: ignore[no-untyped-def]  # a return type would have it validated
    from twotier.handlers.mcp.connection import Connection
    from twotier.handlers.mcp.protocol import answer

    event = router.current_event
    status, message = answer(event.json_body, Connection.of(event.get("rawQueryString") or ""))
    if message is None:
        return Response(status, body="")
    return Response(status, "application/json", json.dumps(message, ensure_ascii=False))
