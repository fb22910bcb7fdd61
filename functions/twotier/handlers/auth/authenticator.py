"""Who is calling: the app's server with its key, or an end user with a JWT."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from twotier.adapters.providers.sdk_loading import OnFirstUse
from twotier.bootstrap import Services
from twotier.errors import Forbidden, MalformedRequest, Misconfigured, Unauthenticated
from twotier.models.basics import Caller, group_key, user_key
from twotier.models.jobs import serving_jwt
from twotier.settings import Settings, variable_name

if TYPE_CHECKING:
    from twotier.handlers.auth.jwt_tokens import TokenVerifier

_USER_ID = re.compile(r"[ -~]{1,255}")
_USER_ID_RULE = "1 to 255 printable ASCII characters"
# The signature may be empty here, so that an unsigned token is told why it is refused.
_JWT = re.compile(r"[\w-]+\.[\w-]+\.[\w=-]*", re.ASCII)
_MAX_JWT_CHARS = 16_384


def authorize(services: Services, headers: Mapping[str, str]) -> Caller:
    """Who a request is from, if they are within their rate limit."""
    caller = _authenticator(services).authenticate(headers)
    serving_jwt.set(not caller.trusted)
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

    def authenticate(self, headers: Mapping[str, str]) -> Caller:
        """Header names must be lower-case."""
        scheme, _, token = headers.get("authorization", "").strip().partition(" ")
        token = token.strip()
        if scheme.lower() != "bearer" or not token:
            raise Unauthenticated(
                "Send the header `Authorization: Bearer TOKEN`, with the server key or the "
                "user's JWT."
            )
        if self._is_server_key(token):
            if group := headers.get("x-group-id"):
                author = user_key(_named_user(headers)) if "x-user-id" in headers else None
                return Caller(group_key(group), trusted=True, author=author, name=group)
            return Caller(user_key(_named_user(headers)), trusted=True)
        subject = self._subject(token)
        if "x-user-id" in headers:
            raise Forbidden(
                "X-User-Id goes with the server key only. Leave it out: a JWT names its own user."
            )
        return Caller(user_key(subject), trusted=False)

    def _is_server_key(self, token: str) -> bool:
        # Digests hide the keys' lengths, and trying them all hides which one matched.
        offered = _digest(token)
        return sum(hmac.compare_digest(offered, known) for known in self._key_digests) > 0

    def _subject(self, token: str) -> str:
        if len(token) > _MAX_JWT_CHARS or not _JWT.fullmatch(token):
            raise Unauthenticated("The bearer token is neither a current server key nor a JWT.")
        if self._settings.jwt_issuer is None:
            raise Unauthenticated(
                "This deployment accepts no JWTs. Send the server key, or set TWOTIER_JWT_ISSUER "
                "and TWOTIER_JWT_AUDIENCES."
            )
        subject = self._verifier.get().subject(token)
        if not _USER_ID.fullmatch(subject):
            raise Unauthenticated(f"The token's `sub` must be {_USER_ID_RULE}.")
        return subject

    def _load_verifier(self) -> "TokenVerifier":
        from twotier.handlers.auth.jwt_tokens import TokenVerifier

        return TokenVerifier(self._settings)


def _named_user(headers: Mapping[str, str]) -> str:
    user_id = headers.get("x-user-id", "")
    if not _USER_ID.fullmatch(user_id) or user_id.isspace():
        raise MalformedRequest(
            f"With the server key, send the user's id in the X-User-Id header: {_USER_ID_RULE}."
        )
    return user_id


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _check_issuer_settings(settings: Settings) -> None:
    if settings.jwt_issuer is None:
        if settings.jwks_url or settings.jwt_audiences:
            raise Misconfigured(
                "TWOTIER_JWKS_URL and TWOTIER_JWT_AUDIENCES need TWOTIER_JWT_ISSUER. "
                "See docs/auth.md."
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
