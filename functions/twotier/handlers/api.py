"""The API function: HTTP API events (payload 2.0) in, JSON out."""

import base64
from functools import lru_cache
from urllib.parse import parse_qs, quote, unquote_to_bytes

from aws_lambda_powertools.utilities.typing import LambdaContext

from twotier.bootstrap import Services
from twotier.errors import NotFound, TwotierError
from twotier.handlers.auth.authenticator import authorize
from twotier.handlers.http.app import PUBLIC_PATHS, create_app
from twotier.handlers.http.bodies import read_json
from twotier.handlers.http.problems import ErrorResponse, error_response
from twotier.handlers.http.request import Request, handling
from twotier.handlers.runtime import Event, Handler, deployed_services


def handler(event: Event, context: LambdaContext) -> Event:
    try:
        services = deployed_services()
    except TwotierError as error:
        return _for_lambda(error_response(error))
    return create_handler(services)(event, context)


@lru_cache(maxsize=1)
def create_handler(services: Services) -> Handler:
    """Like Lambda, give it one event at a time: the resolver keeps the event in a global."""
    app = create_app()

    def resolve(event: Event, context: LambdaContext, request: Request) -> Event:
        method, path = event["requestContext"]["http"]["method"], _path(event)
        routes = app.methods_at(path)
        if not routes:
            raise NotFound("There is no such route. GET /openapi.json lists them.")
        if method not in routes:
            allowed = ", ".join(routes)
            status = 204 if method == "OPTIONS" else 405  # API Gateway adds the CORS headers
            return _for_lambda(
                ErrorResponse.of(status, f"This route takes {allowed}.", Allow=allowed)
            )
        request.route = f"{method} {routes[method]}"
        if path not in PUBLIC_PATHS:
            request.caller = authorize(services, request.headers, request.route)
        query = parse_qs(event.get("rawQueryString") or "", keep_blank_values=True)
        app.check_query(method, routes[method], query | (event.get("queryStringParameters") or {}))
        # An export wraps a session's state two levels deeper than the request that set it.
        request.body = read_json(_body(event), envelope_depth=2 if path == "/v1/import" else 0)
        # The app gets a stand-in for the body, which its deserializer swaps for `request.body`.
        plain = {"rawPath": path, "headers": {}, "body": "{}", "isBase64Encoded": False}
        no_stage = {**event["requestContext"], "stage": "$default"}  # `_path` has removed it
        return app.resolve({**event, **plain, "requestContext": no_stage}, context)

    def handle(event: Event, context: LambdaContext) -> Event:
        trace_id = event["requestContext"].get("requestId") or context.aws_request_id
        with handling(services, event.get("headers") or {}, trace_id) as request:
            try:
                response = resolve(event, context, request)
            except Exception as error:  # noqa: BLE001 - every failure is answered as a problem
                response = _for_lambda(error_response(error))
            request.status = response["statusCode"]
        response["headers"] |= {"X-Request-Id": trace_id, "Cache-Control": "no-store"}
        return response

    return handle


def _path(event: Event) -> str:
    """Encoded in one way that the router takes, whether or not the gateway has decoded it."""
    path: str = event["rawPath"]
    if (stage := event["requestContext"].get("stage", "$default")) != "$default":
        path = path.removeprefix(f"/{stage}")
    segments = path.encode(errors="surrogatepass").split(b"/")
    return "/".join(quote(unquote_to_bytes(segment), safe=":") for segment in segments)


def _body(event: Event) -> bytes:
    body: str = event.get("body") or ""
    return base64.b64decode(body) if event.get("isBase64Encoded") else body.encode(errors="replace")


def _for_lambda(response: ErrorResponse) -> Event:
    status = response.problem.status
    body = "" if status == 204 else response.problem.model_dump_json()
    return {"statusCode": status, "headers": response.headers, "body": body}
