"""The Powertools resolver with all our routes, and the OpenAPI document that describes them."""

import json
from functools import cache, partial
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from aws_lambda_powertools.utilities.data_classes.common import BaseProxyEvent

from twotier.handlers.http.problems import error_response, invalid
from twotier.handlers.http.request import header, services
from twotier.handlers.http.routes import (
    account,
    chat,
    facts,
    mcp,
    memories,
    recall,
    sessions,
    transfer,
)
from twotier.models.basics import FrozenModel

PUBLIC_PATHS = ("/health", "/openapi.json")
_SUBJECTS = (chat, recall, sessions, facts, memories, account, transfer, mcp)


class Health(FrozenModel):
    status: str
    stream_url: str


class App(APIGatewayHttpResolver):
    """Takes its body ready parsed, as `bodies.read_json` checked and cleaned it."""

    parsed_body: Any = None

    def _to_proxy_event(self, event: dict[str, Any]) -> BaseProxyEvent:
        stage = {**event["requestContext"], "stage": "$default"}  # the path has none any more
        plain = {"headers": {}, "body": "{}", "isBase64Encoded": False, "requestContext": stage}
        proxy = super()._to_proxy_event({**event, **plain})
        proxy.json_body, self.parsed_body = self.parsed_body, None
        return proxy


def create_app() -> App:
    compact = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    app = App(enable_validation=True, serializer=compact)
    for subject in _SUBJECTS:
        app.include_router(subject.router)

    @app.get("/health", summary="Say that the function is up", operation_id="health", security=[{}])
    def health() -> Health:
        here = f"{header('x-forwarded-proto') or 'https'}://{header('host')}"
        origin = (services().settings.stream_url or here).rstrip("/")
        return Health(status="ok", stream_url=f"{origin}/v1/chat/stream")

    @app.get("/openapi.json", include_in_schema=False)
    def openapi():  # type: ignore[no-untyped-def]  # a return type would have it validated
        return Response(200, "application/json", openapi_json())

    @app.exception_handler(Exception)  # type: ignore[untyped-decorator]
    def refuse(error: Exception) -> Response[str]:
        if isinstance(error, RequestValidationError):
            error = invalid(error.errors())
        refused = error_response(error)
        problem = refused.problem
        return Response(problem.status, body=problem.model_dump_json(), headers=refused.headers)

    return app


def methods_at(app: App, path: str) -> dict[str, str]:
    """The methods that a path takes, each with the template of its route."""
    routes = app._static_routes + app._dynamic_routes
    return {route.method: route.openapi_path for route in routes if route.rule.match(path)}


@cache
def openapi_json() -> str:
    from twotier.handlers.http.openapi import describe

    return json.dumps(describe(create_app()))
