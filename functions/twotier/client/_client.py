"""A deployment, and the credentials with which it is called."""

import re
from typing import Self
from zoneinfo import ZoneInfo

import httpx

from twotier.client._errors import ApiError
from twotier.client._transport import Call, Transport
from twotier.client._user import User
from twotier.client.replies import Health

# HTTP drops the spaces round a header's value, which would make " ada" and "ada" one user.
_USER_ID = re.compile(r"(?! )[ -~]{1,255}(?<! )")
_TOKEN = re.compile(r"[ -~]+")


class Client:
    """Make one and keep it: all its users, in any thread, share its connections.

    `timeout_seconds` bounds a whole call, with its retries and the pauses between them.
    Give `http_client` for your own proxy, certificates or pool size. It stays yours to close.
    """

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        timeout_seconds: float = 45,
        retries: int = 2,
        http_client: httpx.Client | None = None,
    ) -> None:
        if api_key is not None and not _TOKEN.fullmatch(api_key.strip()):
            raise ValueError("api_key: is empty, or is not printable ASCII. Copy it again.")
        if timeout_seconds <= 0 or retries < 0:
            raise ValueError("timeout_seconds must be above 0, and retries 0 or more.")
        self._api_key = api_key and api_key.strip()
        self._transport = Transport(url, timeout_seconds, retries, http_client)

    def user(self, user_id: str, *, timezone: str | None = None) -> User:
        """Acts for any user, with the server key. `timezone` is theirs, such as Europe/Lisbon."""
        if self._api_key is None:
            raise ValueError("user() needs the server key. Give api_key, or use user_with_token().")
        if not _USER_ID.fullmatch(user_id):
            rule = "must be 1 to 255 printable ASCII characters, with no space at either end"
            raise ApiError(f"user_id: {rule}.", 400)
        headers = {"authorization": f"Bearer {self._api_key}", "x-user-id": user_id}
        return User(self._transport, headers, _zone(timezone))

    def user_with_token(self, token: str, *, timezone: str | None = None) -> User:
        """Acts for the end user whose JWT this is. The server key is not sent."""
        if not _TOKEN.fullmatch(token.strip()):
            raise ApiError("token: is empty, or is not printable ASCII. Give the user's JWT.", 401)
        return User(self._transport, {"authorization": f"Bearer {token.strip()}"}, _zone(timezone))

    def health(self) -> Health:
        return self._transport.fetch(Health, Call("GET", "/health"))

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"


def _zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, OSError, ValueError):
        detail = "timezone: is not an IANA time zone; use a name such as Europe/Lisbon."
        raise ApiError(detail, 422) from None
