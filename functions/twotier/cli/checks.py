"""What `twotier doctor` checks. Each finding that is not `ok` names its fix."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from twotier.adapters import diagnosis
from twotier.adapters.postgres import diagnosis as postgres
from twotier.bootstrap import Services
from twotier.errors import TwotierError
from twotier.models.basics import now
from twotier.models.chat import Prompt
from twotier.models.extraction import ExtractionRequest, ShownMessage
from twotier.models.messages import Message
from twotier.settings import Settings

Status = Literal["ok", "warning", "failed"]
Verdict = tuple[Status, str]

_MODEL_TIMEOUT_SECONDS = 30
_GREETING = "Say hello, in one word."


@dataclass(frozen=True)
class Finding:
    part: str
    status: Status
    detail: str


def run_checks(settings: Settings, *, before_deploy: bool = False) -> Iterator[Finding]:
    """`before_deploy` leaves out what the deploy itself creates or may be meant to mend."""
    services = Services(settings)
    checks: dict[str, Callable[[Services], Iterator[Verdict]]] = {
        "Postgres": lambda _: _postgres(services, before_deploy),
        "Redis": _redis,
        "Embeddings": _embeddings,
        "Chat": _chat,
        "Extraction": _extraction,
        "JWT issuer": _issuer,
        "Queue": _queue,
        "Archive": _archive,
    }
    for part, check in checks.items():
        try:
            for status, detail in check(services):
                yield Finding(part, status, detail)
        except TwotierError as error:
            yield Finding(part, "failed", str(error))


def _postgres(services: Services, before_deploy: bool) -> Iterator[Verdict]:
    if postgres.is_unpooled_neon(services.settings.require("database_url")):
        yield (
            "warning",
            "This Neon host is not pooled, so a burst would use up its connections. In "
            "DATABASE_URL, add -pooler before the host's first dot.",
        )
    with closing(services.database) as database:
        version, pgvector = postgres.postgres_version(database), postgres.pgvector_version(database)
        yield "ok", f"Connected to Postgres {version}, with pgvector {pgvector}."
        if before_deploy:
            return
        if missing := postgres.missing_migrations(database):
            yield "failed", f"The schema lacks {', '.join(missing)}. Run `twotier migrate`."
            return
        backlog = postgres.count_backlog(database)
    yield "ok", f"The schema is up to date. Messages waiting for the worker: {backlog.pending}."
    if backlog.retried:
        yield (
            "warning",
            f"Messages that the worker is failing on: {backlog.retried}. Search its log for "
            "`job_failed`.",
        )
    if backlog.failed:
        yield (
            "failed",
            f"Messages that the worker gave up on: {backlog.failed}. Mend any other failure shown "
            "here, then run `twotier retry`.",
        )


def _redis(services: Services) -> Iterator[Verdict]:
    diagnosis.probe_redis(services.settings)
    diagnosis.probe_scripts(services.settings)
    yield "ok", "The token can write, and the scripts work."


def _embeddings(services: Services) -> Iterator[Verdict]:
    vector = services.embedder.embed_query(_GREETING, _MODEL_TIMEOUT_SECONDS)
    yield "ok", f"{services.embedder.name} answers, with {len(vector)} dimensions."


def _chat(services: Services) -> Iterator[Verdict]:
    greeting = Message(id="doctor", role="user", content=_GREETING, created_at=now())
    services.chat_model.reply(Prompt("", [greeting]), _MODEL_TIMEOUT_SECONDS)
    yield "ok", f"{services.chat_model.name} answers."


def _extraction(services: Services) -> Iterator[Verdict]:
    greeting = ShownMessage(1, 1, "user", None, _GREETING, now(), is_new=True)
    services.extractor.extract(ExtractionRequest([greeting]), _MODEL_TIMEOUT_SECONDS)
    yield "ok", f"{services.extractor.name} answers in the required shape."


def _issuer(services: Services) -> Iterator[Verdict]:
    settings = services.settings
    if settings.jwt_issuer or settings.jwt_audiences or settings.jwks_url:
        yield "ok", f"Signing keys published: {diagnosis.probe_issuer(settings)}."


def _queue(services: Services) -> Iterator[Verdict]:
    settings = services.settings
    if settings.queue_url:
        yield (
            "ok",
            f"Jobs waiting or running: {diagnosis.count_jobs(settings, settings.queue_url)}.",
        )
    url = settings.dead_letter_queue_url
    if url and (dead := diagnosis.count_jobs(settings, url)):
        yield (
            "failed",
            f"Jobs that failed every try: {dead}. The log's `job_failed` lines say why. Once that "
            "is mended, run `twotier retry`.",
        )


def _archive(services: Services) -> Iterator[Verdict]:
    if services.settings.archive_bucket:
        diagnosis.probe_archive(services.settings)
        yield "ok", "The bucket is there, and keeps no old versions."
