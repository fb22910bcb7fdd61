"""Reads ChatGPT's export."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from twotier.cli.importing import chat_export
from twotier.cli.importing.batches import Batch, ReadOptions
from twotier.cli.importing.chat_export import Said, file_of, time_of
from twotier.cli.importing.entries import Entry
from twotier.formats.reading import Node
from twotier.models.basics import EPOCH

# The app draws these as citations, links and cards: a kind, then its arguments.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201")
_MARKS = re.compile("【[^【】]*†[^【】]*】|[\ue200-\ue206]")
_UNTITLED = "New chat"


def matches(entry: Entry) -> bool:
    fields = entry.fields
    is_tree = isinstance(fields.get("mapping"), dict)
    return is_tree and bool(fields.keys() & {"current_node", "create_time", "conversation_id"})


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    for entry in entries:
        chat = chat_export.node_of(entry, "mapping")
        title = chat.text("title", "")
        yield from chat_export.as_batches(
            entry,
            chat.text("conversation_id", "") or chat.text("id", "") or _root(chat),
            "" if title == _UNTITLED else title,
            time_of(chat, "create_time"),
            _kept_branch(chat, options),
            options,
        )


def _root(chat: Node) -> str:
    """Early exports give a conversation no id."""
    tree = chat.child("mapping")
    return next((key for key in tree.fields if not tree.child(key).get("parent")), "")


def _kept_branch(chat: Node, options: ReadOptions) -> Iterator[Said]:
    tree = chat.child("mapping")
    nodes = {key: tree.child(key) for key in tree.fields}
    parents = {key: node.text("parent", "") for key, node in nodes.items()}
    messages = {key: node.child("message") for key, node in nodes.items() if node.get("message")}
    leaf: str | None = chat.text("current_node", "")
    if leaf not in nodes:
        leaves = [key for key in reversed(messages) if key not in parents.values()]
        leaf = max(leaves, key=lambda k: time_of(messages[k], "create_time") or EPOCH, default=None)
    for key in chat_export.branch_to(leaf, parents, chat.path, options):
        if key not in messages:
            continue
        if reason := _why_unseen(messages[key]):
            options.notices.add(reason, chat.path)
        else:
            yield _said(key, messages[key])


def _why_unseen(message: Node) -> str | None:
    role, details = message.child("author").text("role"), _details(message)
    kind = message.child("content").text("content_type", "text")
    if role == "tool" or message.text("recipient", "all") != "all":
        return chat_export.TOOLS
    if kind in ("thoughts", "reasoning_recap") or message.get("channel") == "analysis":
        return chat_export.REASONING
    # Custom instructions come as a message of the user's, in every conversation.
    is_hidden = details.get("is_visually_hidden_from_conversation") or kind.endswith("_context")
    if is_hidden or role not in ("user", "assistant"):
        return chat_export.HIDDEN
    if not {"parts", "text"} & message.child("content").fields.keys():
        return f"Content of the type {kind:.60} is left out."
    return None


def _said(key: str, message: Node) -> Said:
    content, attached = message.child("content"), _details(message).children("attachments")
    files = [file_of(file.text("name", ""), file.text("mime_type", "")) for file in attached]
    texts, images = [content.text("text", "")], 0
    if not isinstance(parts := content.get("parts") or [], list):
        content.refuse("parts", "must be a list")
    for part in parts:
        match part:
            case str(text) | {"text": str(text)}:  # the second is a transcript of speech
                texts.append(text)
            case {"content_type": "image_asset_pointer"}:
                images += 1
    # An image that was uploaded is among the attachments too.
    files += [file_of("", "image/*")] * (images - len(files))
    text, created_at = "\n".join(filter(None, texts)), time_of(message, "create_time")
    if message.child("author").get("role") == "user":
        return Said(key, "user", text, files, created_at)
    return Said(key, "assistant", _MARKS.sub("", _WIDGET.sub(_words, text)), files, created_at)


def _details(message: Node) -> Node:
    return message.child("metadata") if message.get("metadata") else Node({}, message.path)


def _words(widget: re.Match[str]) -> str:
    """What a widget adds to its sentence: the name of a thing, or the text of a link."""
    match widget[1].split("\ue202"):
        case [kind, arguments, *_] if kind.endswith("entity"):
            with suppress(ValueError, LookupError, TypeError):
                return str(json.loads(arguments)[1])
        case ["url" | "link_title" | "video", words, *_]:
            return words
    return ""
