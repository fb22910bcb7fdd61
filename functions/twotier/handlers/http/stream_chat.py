"""/v1/chat/stream: one chat turn as server-sent events."""

import time
from collections.abc import Mapping
from contextlib import closing
from typing import Protocol

from pydantic import ValidationError

from twotier.bootstrap import Services
from twotier.core.chat.turn import Question
from twotier.handlers.auth.authenticator import authorize
from twotier.handlers.http.bodies import read_json
from twotier.handlers.http.problems import ErrorResponse, error_response, invalid
from twotier.handlers.http.request import Request, handling
from twotier.handlers.http.routes.chat import ChatRequest, measured
from twotier.handlers.http.server_events import PATH, Delta
from twotier.handlers.http.stream_invocation import Invocation
from twotier.models.basics import FrozenModel
from twotier.models.chat import ChatReply

_HUNG_UP = 499  # for the log only, as in nginx


class HungUp(Exception):
    """The client is no longer listening."""


class Listener(Protocol):
    def send_event(self, name: str, data: FrozenModel) -> None:
        """Raises HungUp."""

    def has_hung_up(self) -> bool: ...


def stream_chat(
    services: Services,
    invocation: Invocation,
    headers: Mapping[str, str],
    body: bytes,
    listener: Listener,
) -> ChatReply | ErrorResponse:
    """Sends the deltas, and returns the ending, or raises HungUp.

    The caller sends the ending last of all, because Lambda may freeze the process right after it.
    """
    with handling(services, headers, invocation.request_id) as request:
        request.route = f"POST {PATH}"
        try:
            reply = _converse(request, invocation, body, listener)
        except HungUp:
            request.status = _HUNG_UP
            raise
        except Exception as error:  # noqa: BLE001 - every failure is answered as a problem
            refused = error_response(error)
            request.status = refused.problem.status
            return refused
        request.status = 200
        return reply


def _converse(
    request: Request, invocation: Invocation, body: bytes, listener: Listener
) -> ChatReply:
    started = time.perf_counter()
    request.caller = authorize(request.services, request.headers)
    question = _question(body)
    turn = request.services.chat.stream(request.caller, question, invocation.remaining_seconds())
    with closing(turn):
        while isinstance(piece := next(turn), str):
            if listener.has_hung_up():
                raise HungUp
            if piece:
                listener.send_event("delta", Delta(text=piece))
                elapsed_ms = round((time.perf_counter() - started) * 1000, 1)
                request.metrics.setdefault("FirstDeltaLatency", elapsed_ms)
    return measured(piece)


def _question(body: bytes) -> Question:
    if (fields := read_json(body)) is None:
        raise invalid([{"type": "missing", "loc": ["body"]}])
    try:
        return ChatRequest.model_validate(fields).question()
    except ValidationError as error:
        raise invalid([{**e, "loc": ["body", *e["loc"]]} for e in error.errors()]) from None
