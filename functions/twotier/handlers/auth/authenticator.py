"""Who is calling: the app's server with its key, or an end user with a JWT."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from twotier.adapters.providers.sdk_loading import OnFirstUse
from twotier.bootstrap import Services
from twotier.errors import Forbidden, MalformedRequest, Misconfigured, Unauthenticated
from twotier.handlers.auth.named_ids import (
    GROUP,
    USER,
    USER_ID_RULE,
    is_sent,
    is_user_id,
    named_group,
    named_user,
)
from twotier.models.basics import Caller, UserKey, group_key, is_group, user_key
from twotier.models.jobs import serving
from twotier.settings import Settings, variable_name

if TYPE_CHECKING:
    from twotier.handlers.auth.jwt_tokens import TokenVerifier

# The signature may be empty here, so that an unsigned token is told why it is refused.
_JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w=-]*", re.ASCII)
_MAX_JWT_CHARS = 16_384

OWNERLESS_ROUTES = ("GET /v1/users", "DELETE /v1/groups/{group_id}")
"""These are the server's alone, and act for no user or group that a header names."""
NOT_FOR_GROUPS = {
    "DELETE /v1/me": "To forget the group, send DELETE /v1/groups/{id}. To forget the user, leave "
    "the header out.",
    "POST /v1/merge": "Only users are merged. Leave the header out.",
}


def authorize(services: Services, headers: Mapping[str, str], route: str = "") -> Caller:
    """Who a request is from, if they are within their rate limit."""
    needs_owner = route not in OWNERLESS_ROUTES
    caller = _authenticator(services).authenticate(headers, needs_owner=needs_owner)
    if is_group(caller.user) and route in NOT_FOR_GROUPS:
        raise MalformedRequest(f"This route takes no X-Group-Id. {NOT_FOR_GROUPS[route]}")
    serving.set(caller)
    if not caller.trusted and services.settings.requests_per_minute:
        services.rate_limit.count(caller.user)
    return caller


@lru_cache(maxsize=1)
def _authenticator(services: Services) -> "Authenticator":
    """Kept between requests, as it holds the issuer's signing keys."""
    return Authenticator(services.settings)


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        _check_issuer_settings(settings)
        self._settings = settings
        self._key_digests = [_digest(key.get_secret_value()) for key in settings.api_keys]
        self._verifier = OnFirstUse(self._load_verifier)

    def authenticate(self, headers: Mapping[str, str], *, needs_owner: bool = True) -> Caller:
        """Header names must be lower-case. Only the server may call without an owner."""
        scheme, _, token = headers.get("authorization", "").strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated(
                "Send the header `Authorization: Bearer TOKEN`, with the server key or the "
                "user's JWT."
            )
        if self._is_server_key(token):
            return self._server(headers, needs_owner)
        claims = self._claims(token)
        if is_sent(headers, USER):
            raise Forbidden(
                "X-User-Id goes with the server key only. Leave it out: a JWT names its own user."
            )
        if is_sent(headers, GROUP):
            raise Forbidden(
                "X-Group-Id goes with the server key only. A JWT reads its groups through the "
                "`groups` field of chat, context and recall, and cannot write to them."
            )
        if not needs_owner:
            raise Forbidden("This route needs the server key.")
        claim = self._settings.jwt_groups_claim
        groups = _groups(claims.get(claim) if claim else None)
        user = claims["sub"]
        return Caller(user_key(user), trusted=False, name=self._kept(user), groups=groups)

    def _server(self, headers: Mapping[str, str], needs_owner: bool) -> Caller:
        user, group = named_user(headers), named_group(headers)
        if group:
            author = user_key(user) if user else None
            return Caller(
                group_key(group),
                trusted=True,
                author=author,
                name=group,
                author_name=self._kept(user),
            )
        if user:
            return Caller(user_key(user), trusted=True, name=self._kept(user))
        if needs_owner:
            raise MalformedRequest(
                "With the server key, send the user's id in the X-User-Id header, or a group's in "
                "X-Group-Id."
            )
        return Caller(UserKey(""), trusted=True)

    def _kept(self, user_id: str | None) -> str | None:
        return user_id if self._settings.keep_user_ids else None

    def _is_server_key(self, token: str) -> bool:
        # Digests hide the keys' lengths, and trying them all hides which one matched.
        offered = _digest(token)
        return sum(hmac.compare_digest(offered, known) for known in self._key_digests) > 0

    def _claims(self, token: str) -> dict[str, Any]:
        if len(token) > _MAX_JWT_CHARS or not _JWT.fullmatch(token):
            raise Unauthenticated("The bearer token is neither a current server key nor a JWT.")
        if self._settings.jwt_issuer is None:
            raise Unauthenticated(
                "This deployment accepts no JWTs. Send the server key, or set TWOTIER_JWT_ISSUER "
                "and TWOTIER_JWT_AUDIENCES."
            )
        claims = self._verifier.get().claims(token)
        if not is_user_id(claims["sub"]):
            raise Unauthenticated(f"The token's `sub` must be {USER_ID_RULE}.")
        return claims

    def _load_verifier(self) -> "TokenVerifier":
        from twotier.handlers.auth.jwt_tokens import TokenVerifier

        return TokenVerifier(self._settings)


def _groups(claim: object) -> frozenset[str]:
    """A list or a single id. As in a request's body, a number is taken as its decimal text."""
    listed = claim if isinstance(claim, list) else [claim]
    return frozenset(str(group) for group in listed if type(group) in (str, int))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _check_issuer_settings(settings: Settings) -> None:
    if settings.jwt_issuer is None:
        if settings.jwks_url or settings.jwt_audiences or settings.jwt_groups_claim:
            raise Misconfigured(
                "TWOTIER_JWKS_URL, TWOTIER_JWT_AUDIENCES and TWOTIER_JWT_GROUPS_CLAIM need "
                "TWOTIER_JWT_ISSUER. See docs/auth.md."
            )
        return
    if not settings.jwt_audiences:
        raise Misconfigured(
            "TWOTIER_JWT_ISSUER needs TWOTIER_JWT_AUDIENCES, or tokens meant for any other app "
            "would be accepted. See docs/auth.md."
        )
    source = "jwks_url" if settings.jwks_url else "jwt_issuer"
    if not _is_protected(settings.require(source)):
        raise Misconfigured(
            f"{variable_name(source)} must be an https URL (http works on loopback only)."
        )


def _is_protected(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme == "http":
            return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
    return parts.scheme == "https" and bool(host)
