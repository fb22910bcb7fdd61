"""The issuer's public keys (JWKS): cached, refreshed, and fetched at a bounded rate.

PyJWT's `PyJWKClient` is not enough. While the issuer is down it drops the keys that it knew and
fetches again for every token. It also refuses a token that names no key, and has no discovery.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx2
import jwt

from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.errors import Unavailable

logger = logging.getLogger("twotier")

FETCH_TIMEOUT_SECONDS = 3.0
_FRESH_SECONDS = 600
_RETRY_REFRESH_SECONDS = 60
# A few fetches at once, so that a rotation is followed at once; then one in each interval.
_FETCH_BURST = 3
_FETCH_INTERVAL_SECONDS = 10

_MIN_RSA_BITS = 2048
_ALGORITHMS_BY_KIND = {
    ("RSA", None): ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    ("EC", "P-256"): ("ES256",),
    ("EC", "P-384"): ("ES384",),
    ("EC", "P-521"): ("ES512",),
    ("OKP", "Ed25519"): ("EdDSA",),
}
ALGORITHMS = tuple(name for names in _ALGORITHMS_BY_KIND.values() for name in names)


@dataclass(frozen=True)
class SigningKey:
    id: str | None
    algorithms: tuple[str, ...]
    public_key: Any


class _FetchFailed(Exception):
    pass


class SigningKeys:
    def __init__(
        self, issuer: str, jwks_url: str | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._issuer = issuer
        self._jwks_url = jwks_url
        self._clock = clock
        self._fetching = threading.Lock()
        self._keys: list[SigningKey] = []
        self._failure: str | None = None
        self._attempts = 0
        self._refresh_at = self._budget_full_at = clock()

    def matching(self, key_id: str | None) -> list[SigningKey]:
        """The keys with this id, or all for a token that names none. Raises Unavailable."""
        attempts = self._attempts
        if self._known(key_id):
            self._refresh_if_due()
            return self._known(key_id)
        with self._fetching:
            # A fetch that ended while this thread waited answers for it too.
            if attempts == self._attempts and self._spend_fetch():
                self._refresh()
            keys, failure = self._known(key_id), self._failure
        if not keys and failure:
            raise Unavailable(
                f"The token cannot be checked, as the issuer's keys are out of reach: {failure}. "
                "Try again; if it lasts, check TWOTIER_JWT_ISSUER and TWOTIER_JWKS_URL.",
                retry_after_seconds=_FETCH_INTERVAL_SECONDS,
            )
        return keys

    def _known(self, key_id: str | None) -> list[SigningKey]:
        return [key for key in self._keys if key_id in (None, key.id)]

    def _refresh_if_due(self) -> None:
        """One request waits for the refresh; the others go on with the keys that they have."""
        if self._clock() >= self._refresh_at and self._fetching.acquire(blocking=False):
            try:
                if self._clock() >= self._refresh_at:
                    self._refresh()
            finally:
                self._fetching.release()

    def _spend_fetch(self) -> bool:
        now = self._clock()
        full_at = max(now, self._budget_full_at)
        if full_at - now > (_FETCH_BURST - 1) * _FETCH_INTERVAL_SECONDS:
            return False
        self._budget_full_at = full_at + _FETCH_INTERVAL_SECONDS
        return True

    def _refresh(self) -> None:
        try:
            self._keys = _fetch(self._issuer, self._jwks_url)
        except _FetchFailed as error:
            logger.warning("signing_keys_unavailable", extra={"reason": str(error)})
            self._failure = str(error)
            self._refresh_at = max(self._refresh_at, self._clock() + _RETRY_REFRESH_SECONDS)
        else:
            self._failure = None
            self._refresh_at = self._clock() + _FRESH_SECONDS
        self._attempts += 1


def _fetch(issuer: str, jwks_url: str | None) -> list[SigningKey]:
    with Deadline(FETCH_TIMEOUT_SECONDS) as deadline:
        listed = _get(jwks_url or _discover(issuer, deadline), "key set", deadline).get("keys")
    keys = [key for jwk in listed if (key := _usable(jwk))] if isinstance(listed, list) else []
    if not keys:
        raise _FetchFailed("its key set holds no asymmetric signing key")
    return keys


def _discover(issuer: str, deadline: Deadline) -> str:
    discovery_url = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
    document = _get(discovery_url, "discovery document", deadline)
    if document.get("issuer") != issuer:
        raise _FetchFailed("its discovery document names another issuer")
    url = document.get("jwks_uri")
    # Only an issuer on loopback may use http, and only for its own address.
    own_origin = "/".join(issuer.split("/")[:3]) + "/"
    if not isinstance(url, str) or not url.startswith(("https://", own_origin)):
        raise _FetchFailed("its discovery document has no https jwks_uri")
    return url


def _get(url: str, what: str, deadline: Deadline) -> dict[str, Any]:
    try:
        with client_for(url) as client:
            response = deadline.run(lambda: client.get(url))
        document = response.json() if response.status_code == 200 else None
    except httpx2.TimeoutException as error:
        raise _FetchFailed(f"the request for its {what} timed out") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _FetchFailed(f"the request for its {what} failed") from error
    except ValueError as error:
        raise _FetchFailed(f"its {what} is not JSON") from error
    if not isinstance(document, dict):
        raise _FetchFailed(f"it answered {response.status_code} without its {what}")
    return document


def _usable(jwk: Any) -> SigningKey | None:
    """A key set may also hold encryption keys and kinds unknown to us; those are passed over."""
    if not isinstance(jwk, dict) or jwk.get("use", "sig") != "sig" or "d" in jwk:
        return None
    try:
        fitting = _ALGORITHMS_BY_KIND[jwk["kty"], jwk.get("crv")]
        algorithms = tuple(name for name in fitting if jwk.get("alg", name) == name)
        public_key = jwt.PyJWK(jwk, algorithms[0]).key
    except (jwt.PyJWTError, LookupError, TypeError, ValueError):
        return None
    if jwk["kty"] == "RSA" and public_key.key_size < _MIN_RSA_BITS:
        return None
    return SigningKey(jwk.get("kid"), algorithms, public_key)
