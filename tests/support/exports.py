"""Conversations in the shapes of ChatGPT's and Claude's exports."""

import io
import json
import zipfile

MARCH = 1741597200  # 2025-03-10T09:00:00Z


def gpt_message(role, *parts, kind="text", recipient="all", **metadata):
    content = {"content_type": kind} | ({"parts": list(parts)} if parts else {})
    author = {"role": role, "name": None, "metadata": {}}
    return {"author": author, "content": content, "recipient": recipient, "metadata": metadata}


def chatgpt(name, *messages, start=MARCH, title="Bees"):
    """Each message follows the one before it, a minute later."""
    mapping, parent = {"root": {"id": "root", "message": None, "parent": None}}, "root"
    for number, message in enumerate(messages):
        key = f"{name}-{number}"
        stamped = {"id": key, "create_time": start + 60.0 * number} | message
        mapping[key], parent = {"id": key, "message": stamped, "parent": parent}, key
    chat = {"title": title, "create_time": start, "mapping": mapping, "current_node": parent}
    return chat | {"conversation_id": name}


def claude_message(number, sender, *blocks, parent=None, **fields):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {
        "uuid": f"m{number}",
        "text": "All the blocks, run together.",
        "content": content,
        "sender": sender,
        "created_at": f"2025-03-10T09:{number:02}:00.000000Z",
        "attachments": [],
        "files": [],
        "parent_message_uuid": parent or "00000000-0000-4000-8000-000000000000",
    } | fields


def claude(name, *messages, title="Bees"):
    chat = {"uuid": name, "name": title, "created_at": "2025-03-10T09:00:00.000000Z"}
    return chat | {"account": {"uuid": "account"}, "chat_messages": messages}


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()
