"""The server-sent events of /v1/chat/stream."""

from twotier.models.basics import FrozenModel

PATH = "/v1/chat/stream"
CONTENT_TYPE = "text/event-stream; charset=utf-8"

# JSON allows these in a string, but many clients' line readers would split at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


class Delta(FrozenModel):
    text: str


def server_event(name: str, data: FrozenModel) -> str:
    return f"event: {name}\ndata: {data.model_dump_json().translate(_LINE_BREAKS)}\n\n"
