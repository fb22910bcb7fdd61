"""Verifies end users' JWTs. Imported only when one arrives: PyJWT and cryptography load slowly."""

from typing import Any

import jwt

from twotier.errors import Unauthenticated
from twotier.handlers.auth.signing_keys import ALGORITHMS, SigningKeys
from twotier.settings import Settings

_CLOCK_SKEW_SECONDS = 5


class TokenVerifier:
    def __init__(self, settings: Settings) -> None:
        self._issuer = settings.require("jwt_issuer")
        self._audiences = settings.jwt_audiences
        self._keys = SigningKeys(self._issuer, settings.jwks_url)

    def claims(self, token: str) -> dict[str, Any]:
        """Those of a good token. No error repeats a claim or a setting's value."""
        try:
            claims = self._verified_claims(token)
        except jwt.ExpiredSignatureError:
            raise Unauthenticated("The token has expired. Get a new one.") from None
        except jwt.ImmatureSignatureError:
            raise Unauthenticated("The token is not valid yet. Check the issuer's clock.") from None
        except jwt.MissingRequiredClaimError as error:
            raise Unauthenticated(f"The token has no `{error.claim}` claim.") from None
        except (jwt.PyJWTError, TypeError, OverflowError):
            # PyJWT lets the last two out for times that are not finite numbers.
            raise Unauthenticated("The token is not a well-formed JWT.") from None
        if "events" in claims:
            raise Unauthenticated("This is a logout or event token. Send an access or ID token.")
        self._check_audience(claims)
        return claims

    def _verified_claims(self, token: str) -> dict[str, Any]:
        # What can be refused without a key is refused first, and so never causes a fetch.
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        algorithm = unverified["header"].get("alg")
        if algorithm not in ALGORITHMS:
            raise Unauthenticated(
                "The token must be signed with an asymmetric algorithm, such as RS256 or ES256."
            )
        if unverified["payload"].get("iss") != self._issuer:
            raise Unauthenticated(
                "The token's `iss` is not TWOTIER_JWT_ISSUER. They must match exactly, "
                "including any trailing slash."
            )
        for key in self._keys.matching(unverified["header"].get("kid")):
            if algorithm not in key.algorithms:
                continue
            try:
                return self._decode(token, key.public_key, algorithm)
            except jwt.InvalidSignatureError:
                continue
        raise Unauthenticated("The token is not signed by any of the issuer's current keys.")

    def _decode(self, token: str, public_key: Any, algorithm: str) -> dict[str, Any]:
        return jwt.decode(
            token,
            public_key,
            algorithms=[algorithm],
            issuer=self._issuer,
            leeway=_CLOCK_SKEW_SECONDS,
            options={"require": ["exp", "sub"], "verify_aud": False, "verify_iat": False},
        )

    def _check_audience(self, claims: dict[str, Any]) -> None:
        """The first of these claims that the token has decides, alone.

        A token that our own app got for another API has our client in `azp` and that API in `aud`.
        If `azp` could overrule `aud`, that API could replay it here and read the user's memory.
        """
        claim = next((name for name in ("aud", "client_id", "azp") if name in claims), None)
        if claim is None:
            raise Unauthenticated(
                "The token has no `aud`, `client_id` or `azp` claim. Have the issuer add an "
                "audience that is in TWOTIER_JWT_AUDIENCES."
            )
        named = claims[claim] if isinstance(claims[claim], list) else [claims[claim]]
        if not any(name in self._audiences for name in named):
            raise Unauthenticated(
                f"The token is meant for another app: its `{claim}` is not in "
                "TWOTIER_JWT_AUDIENCES."
            )
