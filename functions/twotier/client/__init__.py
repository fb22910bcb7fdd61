"""The Python client. These names and `twotier.client.replies` are public; the rest is not."""

from twotier.client._async_user import AsyncUser
from twotier.client._client import AsyncClient, Client
from twotier.client._errors import ApiError
from twotier.client._stream import AsyncChatStream, ChatStream
from twotier.client._user import User

__all__ = [
    "ApiError",
    "AsyncChatStream",
    "AsyncClient",
    "AsyncUser",
    "ChatStream",
    "Client",
    "User",
]
