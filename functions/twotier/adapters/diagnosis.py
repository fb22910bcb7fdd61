"""Probes of Redis, SQS, S3 and the token issuer. Each raises an error that names the fix."""

from dataclasses import replace
from typing import Any

import boto3
import httpx
from botocore.config import Config
from upstash_redis.errors import UpstashError

from twotier.adapters.aws.deployment import aws_errors
from twotier.adapters.upstash.cache import UpstashCache
from twotier.adapters.upstash.client import connect
from twotier.errors import CacheUnavailable, Misconfigured
from twotier.models.basics import UserKey, microseconds, new_id, now, user_key
from twotier.models.memories import Profile
from twotier.models.mirror import Append, Snapshot, Window
from twotier.settings import Settings

_TIMEOUT_SECONDS = 10
_CHECK_THE_URL = "Check that UPSTASH_REDIS_REST_URL names an Upstash Redis database."


def probe_redis(settings: Settings) -> None:
    """Writes a key that lasts a second, as a read-only token or a full database would pass a PING.

    It goes round the SDK, which drops the status that tells one cause from another.
    """
    url = settings.require("upstash_redis_rest_url")
    token = settings.require("upstash_redis_rest_token")
    if not url.startswith(("https://", "http://")):
        raise Misconfigured(
            "UPSTASH_REDIS_REST_URL must be the REST URL, which starts with https://."
        )
    command = ["SET", f"{settings.redis_prefix}:doctor", "1", "EX", "1"]
    try:
        response = httpx.post(
            url,
            json=command,
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT_SECONDS,
        )
        reply = dict(response.json()) if response.status_code not in (401, 403) else {}
    except (httpx.HTTPError, httpx.InvalidURL, TypeError, ValueError):
        raise Misconfigured("No Upstash answers there. Check UPSTASH_REDIS_REST_URL.") from None
    if not reply or "NOPERM" in str(reply.get("error")):
        raise Misconfigured(
            "Upstash refused the token. Copy UPSTASH_REDIS_REST_TOKEN again, and not the "
            "read-only one."
        )
    if reply.get("result") != "OK":
        raise Misconfigured(
            f"Upstash refused a write: {reply.get('error')}. Check the database's plan and size."
        )


def probe_scripts(settings: Settings) -> None:
    """Runs each Lua script on a made-up user, of whom only a fence stays, for an hour."""
    url, token = map(settings.require, ("upstash_redis_rest_url", "upstash_redis_rest_token"))
    user = user_key(f"doctor-{new_id()}")
    # Rounded to 14 digits, as Lua prints numbers, this and the next few would be the same.
    version = microseconds(now()) // 1000 * 1000
    with connect(url, token, _TIMEOUT_SECONDS) as redis:
        cache = UpstashCache(redis, settings.redis_prefix, window_messages=1, ttl_seconds=60)
        try:
            is_sound = _keeps_order(cache, user, version)
            cache.purge(user, version)
        except CacheUnavailable as error:
            if not isinstance(error.__cause__, UpstashError):
                raise
            said = str(error.__cause__).rstrip(".")
            raise Misconfigured(f"Redis refused a Lua script: {said}. {_CHECK_THE_URL}") from None
    if not is_sound:
        raise Misconfigured(
            "This Redis's Lua does not keep versions of 16 digits in order, so a late write could "
            f"bring back what was deleted. {_CHECK_THE_URL}"
        )


def _keeps_order(cache: UpstashCache, user: UserKey, version: int) -> bool:
    """Whether a write is turned away by a value, and by a fence, that is newer by one."""

    def snapshot(step: int) -> Snapshot:
        at = version + step
        return Snapshot(at, 0, [Window("doctor", at)], Profile(at, {"step": str(step)}))

    cache.write(user, snapshot(1))
    cache.write(user, snapshot(0))
    appended = Window("doctor", version + 2)
    cache.append(user, Append(version + 1, appended))
    cache.write(user, replace(snapshot(3), erased_version=version + 4))
    held = cache.read(user, "doctor")
    return (held.window, held.profile) == (appended, snapshot(1).profile)


def probe_issuer(settings: Settings) -> int:
    """Counts the signing keys that the functions would find."""
    issuer = settings.require("jwt_issuer")
    if not settings.jwt_audiences:
        raise Misconfigured("TWOTIER_JWT_ISSUER needs TWOTIER_JWT_AUDIENCES. See docs/auth.md.")
    url = settings.jwks_url
    if url is None:
        document = _document(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
        if document.get("issuer") != issuer:
            raise Misconfigured(
                f"The issuer calls itself {document.get('issuer')}. Set TWOTIER_JWT_ISSUER to "
                "exactly that."
            )
        url = str(document.get("jwks_uri"))
    if not (keys := _document(url).get("keys")):
        raise Misconfigured(f"{url} lists no keys. Check TWOTIER_JWKS_URL.")
    return len(keys)


def _document(url: str) -> dict[str, Any]:
    try:
        return dict(httpx.get(url, timeout=_TIMEOUT_SECONDS).raise_for_status().json())
    except (httpx.HTTPError, httpx.InvalidURL, TypeError, ValueError):
        raise Misconfigured(
            f"{url} gave no JSON document. Check TWOTIER_JWT_ISSUER and TWOTIER_JWKS_URL."
        ) from None


def count_jobs(settings: Settings, queue_url: str) -> int:
    counts = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    with aws_errors():
        sqs = _client("sqs", settings, settings.aws_endpoint_url_sqs)
        found = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=counts)["Attributes"]
    return sum(int(found[name]) for name in counts)


def probe_archive(settings: Settings) -> None:
    with aws_errors():
        s3 = _client("s3", settings, settings.aws_endpoint_url_s3)
        versioning = s3.get_bucket_versioning(Bucket=settings.require("archive_bucket"))
    if versioning.get("Status") == "Enabled":
        raise Misconfigured(
            "The bucket keeps versions, so what users delete stays in it. Suspend versioning, and "
            "delete the old versions."
        )


def _client(service: str, settings: Settings, endpoint_url: str | None) -> Any:
    config = Config(connect_timeout=_TIMEOUT_SECONDS, read_timeout=_TIMEOUT_SECONDS)
    return boto3.Session().client(
        service, region_name=settings.aws_region, endpoint_url=endpoint_url, config=config
    )
