"""Reads Claude's export."""

from collections.abc import Iterator

from twotier.cli.importing import chat_export
from twotier.cli.importing.batches import Batch, ReadOptions
from twotier.cli.importing.chat_export import Said, file_of, time_of
from twotier.cli.importing.entries import Entry
from twotier.formats.reading import Node
from twotier.models.basics import EPOCH
from twotier.models.messages import Role

_ROOT = "00000000-0000-4000-8000-000000000000"
_ROLES: dict[str, Role] = {"human": "user", "user": "user", "assistant": "assistant"}
_LEFT_OUT = {
    "thinking": chat_export.REASONING,
    "redacted_thinking": chat_export.REASONING,
    "tool_use": chat_export.TOOLS,
    "tool_result": chat_export.TOOLS,
}


def matches(entry: Entry) -> bool:
    return "uuid" in entry.fields and isinstance(entry.fields.get("chat_messages"), list)


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    for entry in entries:
        chat = chat_export.node_of(entry, "chat_messages")
        yield from chat_export.as_batches(
            entry,
            chat.text("uuid"),
            chat.text("name", ""),
            time_of(chat, "created_at"),
            _seen(chat, options),
            options,
        )


def _seen(chat: Node, options: ReadOptions) -> Iterator[Said]:
    for message in _kept_branch(chat, options):
        if (sender := message.text("sender")) == "system":
            options.notices.add(chat_export.HIDDEN, chat.path)
            continue
        role = _ROLES.get(sender) or message.refuse("sender", "must be human or assistant")
        attached = [*message.children("attachments"), *message.children("files")]
        # One file can be in both lists.
        types = {f.text("file_name", ""): f.text("file_type", "") for f in reversed(attached)}
        files = [file_of(name, types[name]) for name in sorted(types)]
        text = _text(message, chat.path, options)
        yield Said(message.text("uuid"), role, text, files, time_of(message, "created_at"))


def _kept_branch(chat: Node, options: ReadOptions) -> list[Node]:
    """Where the export does not name it, it is the branch with the newest message."""
    listed = chat.children("chat_messages")
    if all(message.get("created_at") for message in listed):
        listed.sort(key=lambda m: (time_of(m, "created_at") or EPOCH, m.get("sender") != "human"))
    messages = {message.text("uuid"): message for message in listed}
    named = {key: message.text("parent_message_uuid", "") for key, message in messages.items()}
    if not messages.keys() & named.values():
        return listed  # older exports are flat
    parents = {
        key: parent if parent in messages or parent == _ROOT else before
        for before, (key, parent) in zip([_ROOT, *messages], named.items(), strict=False)
    }
    leaf: str | None = chat.text("current_leaf_message_uuid", "")
    if leaf not in messages:
        leaf = next((key for key in reversed(messages) if key not in parents.values()), None)
    return [messages[key] for key in chat_export.branch_to(leaf, parents, chat.path, options)]


def _text(message: Node, place: str, options: ReadOptions) -> str:
    """`text` runs the reasoning and the reply together, so the blocks come first."""
    if not (blocks := message.blocks("content")):
        return message.text("text", "")
    texts = []
    for block in blocks:
        if (kind := block.text("type", "text")) in ("text", "voice_note"):
            texts.append(block.text("text", "").strip())
        else:
            reason = _LEFT_OUT.get(kind, f"Content of the type {kind:.60} is left out.")
            options.notices.add(reason, place)
    return "\n\n".join(filter(None, texts))
