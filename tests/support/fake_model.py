"""What FakeAnthropic and FakeGemini share: scripted answers and one-off outcomes."""

import re
import threading
from collections import deque
from dataclasses import dataclass

from tests.support.loopback import LoopbackServer


@dataclass(frozen=True)
class Status:
    """An HTTP error, in the provider's own format."""

    code: int
    message: str = "Scripted failure."


@dataclass(frozen=True)
class Stop:
    """An answer with this stop reason, in the provider's words, and this text if it is given."""

    reason: str
    text: str | None = None


@dataclass(frozen=True)
class Raw:
    """A 200 with this body, as a wrong base URL might give."""

    body: bytes
    content_type: str = "application/json"


class Hold:
    """Keeps a call in flight until `release()`. A stream first sends its first word."""

    def __init__(self):
        self.arrived = threading.Event()
        self.abandoned = threading.Event()
        """Set if the client hangs up while the call is held."""
        self._released = threading.Event()

    def wait_until_in_flight(self, seconds=30):
        assert self.arrived.wait(seconds), "no call reached the model"

    def release(self):
        self._released.set()

    def block(self, exchange):
        self.arrived.set()
        while not self._released.wait(0.005):
            if exchange.hung_up_within(0):
                self.abandoned.set()
                raise ConnectionAbortedError


REFUSAL = "refusal"
CUT_OFF = "cut off"
"""Half the text, stopped by the token limit."""
HANG = "hang"
TRICKLE = "trickle"
"""Headers that never end, a byte at a time."""
DROP = "drop"
"""The connection closes with no answer."""
BREAK_OFF = "break off"
"""A stream sends its first word, then an overload error."""
END_EARLY = "end early"
"""A stream sends its first word, then ends as if all were well."""


class Rejected(Exception):
    def __init__(self, code, message):
        self.status = Status(code, message)


def require(condition, message, code=400):
    if not condition:
        raise Rejected(code, message)


class FakeModel(LoopbackServer):
    """Script it by passing or assigning `chat` and `structured`, and with `queue` and `hold`.

    chat(system, messages) -> str, where messages are {"role": "user" | "assistant", "text"}.
    structured(system, user, schema) -> the JSON value to answer with.
    """

    def __init__(self, chat=None, structured=None):
        super().__init__()
        self.chat = chat or (lambda system, messages: "This is a scripted reply.")
        self.structured = structured or (lambda system, user, schema: emptiest(schema, schema))
        self._outcomes = {kind: deque() for kind in ("chat", "structured", "embed", None)}

    def queue(self, *outcomes, only=None):
        """Each outcome serves one call. `only` is "chat", "structured" or "embed"."""
        self._outcomes[only].extend(Status(o) if isinstance(o, int) else o for o in outcomes)

    def hold(self, only=None):
        self.queue(hold := Hold(), only=only)
        return hold

    def serve(self, request, exchange):
        try:
            kind, streams = self.check(request)
        except Rejected as error:
            return self.send_error(request, exchange, error.status)
        match outcome := self._next_outcome(kind):
            case Status():
                return self.send_error(request, exchange, outcome)
            case Raw():
                return exchange.send_body(200, outcome.body, outcome.content_type)
            case Hold() if not streams:
                outcome.block(exchange)
        if outcome in (HANG, TRICKLE, DROP):
            _never_answer(outcome, exchange)
        return self.answer(request, exchange, kind, streams, outcome)

    def _next_outcome(self, kind):
        for outcomes in (self._outcomes[kind], self._outcomes[None]):
            try:
                return outcomes.popleft()
            except IndexError:
                continue
        return None


def _never_answer(outcome, exchange):
    if outcome == HANG:
        Hold().block(exchange)
    if outcome == TRICKLE:
        exchange.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not exchange.hung_up_within(0.02):
            exchange.wfile.write(b"x")
    raise ConnectionAbortedError


def ended(text, outcome, reasons):
    """The text and stop reason after an outcome. `reasons`: for finished, cut off and refused."""
    finished, cut_off, refused = reasons
    if isinstance(outcome, Stop):
        return text if outcome.text is None else outcome.text, outcome.reason
    if outcome == CUT_OFF:
        return text[: len(text) // 2], cut_off
    return ("", refused) if outcome == REFUSAL else (text, finished)


def streamed_words(text, outcome, exchange):
    words = re.findall(r"\S+\s*|\s+", text)
    yield from words[:1]
    if isinstance(outcome, Hold):
        outcome.block(exchange)
    if outcome not in (BREAK_OFF, END_EARLY):
        yield from words[1:]


def emptiest(schema, root):
    """The least that satisfies a schema: for extraction, nothing found."""
    if "$ref" in schema:
        return emptiest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return emptiest(schema["anyOf"][-1], root)
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema["type"][-1] if isinstance(schema["type"], list) else schema["type"]
    if kind == "object":
        return {
            key: emptiest(schema["properties"][key], root) for key in schema.get("required", [])
        }
    return {"array": [], "string": "", "boolean": False, "null": None}.get(kind, 0)
