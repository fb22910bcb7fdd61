"""The Powertools resolver with all our routes, and the OpenAPI document that describes them."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError

from twotier.errors import InvalidInput
from twotier.handlers.http.problems import error_response, invalid
from twotier.handlers.http.request import header, json_body, services
from twotier.handlers.http.routes import (
    account,
    agents,
    chat,
    facts,
    mcp,
    memories,
    merge,
    owners,
    recall,
    sessions,
    transfer,
)
from twotier.handlers.http.routes.fields import PREVIEW
from twotier.models.basics import FrozenModel

PUBLIC_PATHS = ("/health", "/openapi.json")
_SUBJECTS = (chat, recall, sessions, facts, memories, agents, account, owners, merge, transfer, mcp)


class Health(FrozenModel):
    status: str
    stream_url: str


class App(APIGatewayHttpResolver):
    """Also lists its routes, which Powertools has no public way to do."""

    def __init__(self) -> None:
        compact = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
        super().__init__(
            enable_validation=True, serializer=compact, json_body_deserializer=lambda _: json_body()
        )
        self._templates: list[tuple[str, str, re.Pattern[str]]] = []
        self._delete_parameters: dict[str, list[str]] = {}

    def route(self, rule: str, method: str | Sequence[str], *args: Any, **options: Any) -> Any:
        template = rule.replace("<", "{").replace(">", "}")
        pattern = re.compile(re.sub(r"<\w+>", "[^/]+", re.escape(rule)))
        methods = (method,) if isinstance(method, str) else method
        self._templates += [(name, template, pattern) for name in methods]
        register = super().route(rule, list(methods), *args, **options)

        def register_with_parameters(function: Callable[..., Any]) -> Any:
            if "DELETE" in methods:
                names = inspect.signature(function).parameters
                self._delete_parameters[template] = [n for n in names if f"<{n}>" not in rule]
            return register(function)

        return register_with_parameters

    def check_query(self, method: str, template: str, names: Iterable[str]) -> None:
        """A delete that ignored a parameter could take more than was meant. So says its preview."""
        if method != "DELETE" and not template.endswith(PREVIEW):
            return
        known = self._delete_parameters[template.removesuffix(PREVIEW)]
        if unknown := [name[:64] for name in names if name not in known]:
            raise InvalidInput(
                f"{', '.join(unknown[:5])}: is not a parameter of this route, which takes "
                f"{' and '.join(known) or 'none'}. Nothing was deleted."
            )

    def methods_at(self, path: str) -> dict[str, str]:
        """The methods that a path takes, each with the template of its route."""
        return {name: text for name, text, pattern in self._templates if pattern.fullmatch(path)}


def create_app() -> App:
    app = App()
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


@cache
def openapi_json() -> str:
    from twotier.handlers.http.openapi import describe

    return json.dumps(describe(create_app()))
