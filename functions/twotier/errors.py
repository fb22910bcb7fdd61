"""Every failure that twotier names. A message gives the cause and the fix, never user text."""


class TwotierError(Exception):
    """The base of all our errors. `retry_after_seconds` is set when waiting can help."""

    retry_after_seconds: int | None = None

    def __init__(self, detail: str, *, retry_after_seconds: int | None = None) -> None:
        super().__init__(detail)
        if retry_after_seconds is not None:
            self.retry_after_seconds = retry_after_seconds


class Misconfigured(TwotierError):
    """A setting is missing or wrong."""


class MalformedRequest(TwotierError):
    """The request cannot be read at all."""


class InvalidInput(TwotierError):
    """The request can be read, but a field is wrong."""


class TooLarge(TwotierError):
    """The request is over a limit."""


class Unauthenticated(TwotierError):
    """The request carries no token that we accept."""


class Forbidden(TwotierError):
    """The token is good, but not for this."""


class NotFound(TwotierError):
    """This user has no such thing."""


class Conflict(TwotierError):
    """The request contradicts what is stored."""


class IdTaken(Conflict):
    """The session has other content under a message's id. `digest` is that of the new content."""

    def __init__(self, detail: str, message_id: str, digest: bytes) -> None:
        super().__init__(detail)
        self.message_id, self.digest = message_id, digest


class RateLimited(TwotierError):
    """The user has made too many requests, or used up the day's allowance of tokens."""


class Unavailable(TwotierError):
    """A dependency refused, failed or was too slow."""

    retry_after_seconds = 2


class StoreUnavailable(Unavailable):
    """Postgres did not answer. A write may or may not have been committed."""


class CacheUnavailable(Unavailable):
    """Redis did not answer."""


class QueueUnavailable(Unavailable):
    """SQS did not take the job."""


class ArchiveUnavailable(Unavailable):
    """S3 did not answer, or an object is being written."""


class EmbedderUnavailable(Unavailable):
    """The embedding model gave no usable vectors."""


class ModelFailed(TwotierError):
    """The language model gave no usable answer."""


class ModelUnavailable(ModelFailed):
    """The provider is at fault (down, slow, over quota, wrong key). The input may be fine."""


class BadModelOutput(ModelFailed):
    """This input was rejected or refused, or its answer was cut off, empty or invalid."""
