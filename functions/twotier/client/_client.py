"""A deployment, and the credentials with which it is called."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Generic, Self, TypeVar, Unpack

import httpx

from twotier.client._async_user import AsyncUser
from twotier.client._blocking import iterate, run
from twotier.client._errors import ApiError
from twotier.client._ids import Id, group_header, path_of, user_header
from twotier.client._network import AsyncNetwork, BlockingNetwork, Network
from twotier.client._routes import Routes
from twotier.client._scope import Defaults, Scope
from twotier.client._transport import Transport
from twotier.client._user import User
from twotier.client.replies import Health, ListedUser

Handle = TypeVar("Handle")

_TOKEN = re.compile(r"[ -~]+")


class _Deployment(ABC, Generic[Handle]):
    """What both clients do without a request."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        timeout_seconds: float,
        retries: int,
        connect: Callable[[str], Network],
    ) -> None:
        if api_key is not None and not _TOKEN.fullmatch(api_key.strip()):
            raise ValueError("api_key: is empty, or is not printable ASCII. Copy it again.")
        self._api_key = api_key and api_key.strip()
        self._transport = Transport(url, timeout_seconds, retries, connect)

    def user(self, user_id: Id, **defaults: Unpack[Defaults]) -> Handle:
        """Acts for any user, with the server key. `timezone` is theirs, such as Europe/Lisbon.

        `agent`, `groups`, `filter` and `metadata` apply to every call whose route takes them.
        """
        headers = self._key("user") | user_header("user_id", user_id)
        return self._handle(AsyncUser(Routes(self._transport, headers), Scope.of(defaults)))

    def user_with_token(self, token: str, **defaults: Unpack[Defaults]) -> Handle:
        """Acts for the end user whose JWT this is. The server key is not sent."""
        if not _TOKEN.fullmatch(token.strip()):
            raise ApiError("token: is empty, or is not printable ASCII. Give the user's JWT.", 401)
        headers = {"authorization": f"Bearer {token.strip()}"}
        return self._handle(AsyncUser(Routes(self._transport, headers), Scope.of(defaults)))

    def group(
        self, group_id: Id, *, author: Id | None = None, **defaults: Unpack[Defaults]
    ) -> Handle:
        """Acts on a group's memory as `user` does on a user's. `author` is the user who writes."""
        headers = self._key("group") | group_header(group_id)
        if author is not None:
            headers |= user_header("author", author)
        route = path_of("/v1/groups/{group_id}", group_id=group_id)
        return self._handle(AsyncUser(Routes(self._transport, headers), Scope.of(defaults), route))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._transport.url!r})"

    @abstractmethod
    def _handle(self, user: AsyncUser) -> Handle: ...

    async def _health(self) -> Health:
        return await Routes(self._transport, {}).get(Health, "/health")

    def _users(self) -> AsyncIterator[ListedUser]:
        return Routes(self._transport, self._key("list_users")).items(ListedUser, "/v1/users")

    def _key(self, method: str) -> dict[str, str]:
        if self._api_key is None:
            other_way = ", or use user_with_token()" if method == "user" else ""
            raise ValueError(f"{method}() needs the server key. Give api_key{other_way}.")
        return {"authorization": f"Bearer {self._api_key}"}


class Client(_Deployment[User]):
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
        super().__init__(
            url, api_key, timeout_seconds, retries, lambda url: BlockingNetwork(url, http_client)
        )

    def health(self) -> Health:
        return run(self._health())

    def list_users(self) -> Iterator[ListedUser]:
        """Needs a deployment with TWOTIER_KEEP_USER_IDS=true."""
        return iterate(self._users())

    def close(self) -> None:
        run(self._transport.network.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _handle(self, user: AsyncUser) -> User:
        return User(user)


class AsyncClient(_Deployment[AsyncUser]):
    """`Client`, for asyncio. Make one for each event loop, and keep it."""

    def __init__(
        self,
        url: str,
        api_key: str | None = None,
        *,
        timeout_seconds: float = 45,
        retries: int = 2,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        super().__init__(
            url, api_key, timeout_seconds, retries, lambda url: AsyncNetwork(url, http_client)
        )

    async def health(self) -> Health:
        return await self._health()

    def list_users(self) -> AsyncIterator[ListedUser]:
        """Needs a deployment with TWOTIER_KEEP_USER_IDS=true."""
        return self._users()

    async def close(self) -> None:
        await self._transport.network.close()

    aclose = close

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    def _handle(self, user: AsyncUser) -> AsyncUser:
        return user
