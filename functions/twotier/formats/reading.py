"""What the readers of all formats share: checked access to a message, and our parts."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from twotier.errors import InvalidInput
from twotier.models.ids import is_id
from twotier.models.messages import (
    FilePart,
    Json,
    Part,
    Role,
    TextPart,
    ToolCall,
    ToolResult,
    as_text,
)
from twotier.text.clean import storable

_LABEL_CHARS = 256
_URL_CHARS = 8_000
# Leaves room for what a request or an export wraps round a call's input.
_ARGUMENTS_DEPTH = 24
# The app cannot shorten what a vendor's own tool gave, and one reply may hold many such results.
_SERVER_RESULT_CHARS = 4_000
_DATA_URL = re.compile(r"data:([\w.+-]{1,64}/[\w.+-]{1,128});base64,[A-Za-z0-9+/=]{64,}")
_PLACEHOLDER_ID = "__fake_id__"  # the OpenAI Agents SDK's, for any item that has none
UNKNOWN_MEDIA = "application/octet-stream"
MEDIA_TYPES = {
    "png": "image/png",
    "jpg": "image/jpeg",
    "jpeg": "image/jpeg",
    "gif": "image/gif",
    "webp": "image/webp",
    "pdf": "application/pdf",
}


@dataclass(frozen=True)
class Node:
    """An object in a vendor's message, which knows its place for errors. Null counts as absent."""

    fields: Mapping[str, Any]
    path: str

    @classmethod
    def of(cls, value: Any, path: str) -> "Node":
        if not isinstance(value, Mapping):
            raise InvalidInput(f"{path}: must be a JSON object, as the vendor's SDK gives it.")
        return cls(value, path)

    def get(self, key: str) -> Any:
        return self.fields.get(key)

    def refuse(self, key: str, cause: str) -> NoReturn:
        raise InvalidInput(f"{self.path}.{key}: {cause}.")

    def text(self, key: str, default: str | None = None) -> str:
        value = default if self.get(key) is None else self.get(key)
        if not isinstance(value, str):
            self.refuse(key, "is required, as a string" if value is None else "must be a string")
        return value

    def child(self, key: str) -> "Node":
        return Node.of(self.get(key), f"{self.path}.{key}")

    def children(self, key: str) -> list["Node"]:
        values = [] if self.get(key) is None else self.get(key)
        if not isinstance(values, list):
            self.refuse(key, "must be a list of objects")
        return [Node.of(value, f"{self.path}.{key}.{n}") for n, value in enumerate(values)]

    def blocks(self, key: str) -> list["Node"]:
        """Content, where a string stands for one block of text."""
        if isinstance(value := self.get(key), str):
            return [Node({"type": "text", "text": value}, f"{self.path}.{key}")]
        if not isinstance(value, list | None):
            self.refuse(key, "must be a string or a list of parts")
        return self.children(key)

    def role(self, *others: str) -> Role:
        roles: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system"}
        roles |= {name: "system" if name == "developer" else "tool" for name in others}
        if self.get("role") is None and {"choices", "output", "message"} & self.fields.keys():
            self.refuse("role", "is missing. Send the messages or items inside this response")
        if (role := self.text("role", "")) not in roles:
            self.refuse("role", f"must be one of {', '.join(roles)}")
        return roles[role]


@dataclass(frozen=True)
class Said:
    role: Role
    parts: list[Part]
    has_speaker: bool = True
    """False where `name` is a tool's."""


def as_ours(message: Node, said: Said) -> dict[str, Any]:
    parts = [part for part in said.parts if not isinstance(part, TextPart) or part.text.strip()]
    # Some vendors have a tool answer in the user's role.
    is_tool = said.role == "user" and parts and all(isinstance(p, ToolResult) for p in parts)
    content: Json = [part.model_dump() for part in parts] or ""
    if len(parts) == 1 and isinstance(parts[0], TextPart):
        content = parts[0].text
    ours = {
        "id": _id(message),
        "role": "tool" if is_tool else said.role,
        "content": content,
        "name": (message.get("name") or None) if said.has_speaker else None,
        "created_at": message.get("created_at"),
        "metadata": message.get("metadata"),
    }
    return {key: value for key, value in ours.items() if value is not None}


def has_vendors_id(message: Mapping[str, Any]) -> bool:
    """What a vendor gives an id of its own, it also gives a `type`."""
    return isinstance(message.get("id"), str) and message.get("type") is not None


def _id(message: Node) -> Any:
    given = message.get("id")
    is_unfit = has_vendors_id(message.fields) and not is_id(given)
    return None if is_unfit or given == _PLACEHOLDER_ID else given


def text(words: str) -> TextPart:
    return TextPart(text=_without_bytes(words))


def run_together(parts: Iterable[Part]) -> list[Part]:
    """A reply that cites its sources comes cut in mid-sentence, at each citation."""
    joined: list[Part] = []
    for part in parts:
        if joined and isinstance(part, TextPart) and isinstance(joined[-1], TextPart):
            joined[-1] = TextPart(text=joined[-1].text + part.text)
        else:
            joined.append(part)
    return joined


def file(media_type: str, url: str = "", name: str = "") -> FilePart:
    """`media_type` is what is known without the URL or the name, such as `image/*`."""
    if url[:5].lower() == "data:":
        media_type, url = re.split("[;,]", url[5:_LABEL_CHARS])[0] or media_type, ""
    elif media_type.endswith("/*") or media_type == UNKNOWN_MEDIA:
        ending = (name or url.partition("?")[0]).rpartition(".")[2].lower()
        guess = MEDIA_TYPES.get(ending, media_type)
        # An image's URL may end in `.pdf`, as that of a rendered page does.
        if media_type == UNKNOWN_MEDIA or guess.startswith(media_type[:-1]):
            media_type = guess
    return FilePart(
        media_type=media_type[:_LABEL_CHARS] or UNKNOWN_MEDIA,
        name=name[:_LABEL_CHARS] or None,
        url=url if 0 < len(url) <= _URL_CHARS else None,
    )


def unknown(kind: str, role: Role) -> list[Part]:
    """A model's is bookkeeping, like its reasoning. Anyone else's is something they attached."""
    return [] if role == "assistant" else [file(UNKNOWN_MEDIA, name=kind)]


def call(call_id: str, name: str, given: Json) -> ToolCall:
    given = {} if given is None else _without_bytes(given)
    return ToolCall(id=_label(call_id), name=_label(name), input=given)


def arguments(given: Json) -> Json:
    """OpenAI's are JSON in a string. What a model wrote stays a string if it cannot be stored."""
    if not isinstance(given, str):
        return given
    with suppress(ValueError, RecursionError):
        parsed = json.loads(given.strip() or "{}")
        written = json.dumps(parsed, ensure_ascii=False, allow_nan=False)
        is_clean = storable(written) == written and "\\u0000" not in written
        if is_clean and not _is_deeper_than(_ARGUMENTS_DEPTH, parsed):
            return parsed
    return given


def result(call_id: str, output: Json, *, failed: bool = False) -> ToolResult:
    output = _without_bytes(output)
    return ToolResult(id=_label(call_id), output={"error": output} if failed else output)


def server_result(call_id: str, output: Json) -> ToolResult:
    whole = result(call_id, output)
    written = as_text(whole.output)
    if len(written) <= _SERVER_RESULT_CHARS:
        return whole
    return result(call_id, f"{written[:_SERVER_RESULT_CHARS]} [cut]")


def output_of(parts: list[Part]) -> Json:
    """A result's blocks: one string if they are all text, and else a list of our parts."""
    texts = [part.text for part in parts if isinstance(part, TextPart)]
    return "\n".join(texts) if len(texts) == len(parts) else [p.model_dump() for p in parts]


def _label(value: str) -> str:
    return value[:_LABEL_CHARS] or "unknown"


def _without_bytes(value: Json) -> Json:
    """Also leaves out what a vendor has encrypted for itself."""
    match value:
        case str():
            return _DATA_URL.sub(r"[file: \1]", value)
        case list():
            return [_without_bytes(item) for item in value]
        case {"type": "base64", "media_type": str(media_type), "data": str()}:
            return f"[file: {media_type}]"
        case dict():
            return {k: _without_bytes(v) for k, v in value.items() if k != "encrypted_content"}
    return value


def _is_deeper_than(levels: int, value: Json) -> bool:
    if not isinstance(value, list | dict):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(levels - 1, item) for item in inner)
