"""The Python client. These names and `twotier.client.replies` are public; the rest is not."""

from twotier.client._client import Client
from twotier.client._errors import ApiError
from twotier.client._stream import ChatStream
from twotier.client._user import User

__all__ = ["ApiError", "ChatStream", "Client", "User"]
