"""The extract function: SQS FIFO batches in, partial batch failures out."""

from contextlib import suppress
from functools import lru_cache

from aws_lambda_powertools.utilities.batch import SqsFifoPartialProcessor, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSEvent, SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext

from twotier.bootstrap import Services
from twotier.core.extraction.job_run import JobRun
from twotier.errors import QueueUnavailable, TwotierError
from twotier.handlers.runtime import Event, Handler, deployed_services
from twotier.handlers.telemetry import log_crash, logger, publish, traced
from twotier.models.jobs import Job

_MAX_BACKOFF_SECONDS = 300


class JobFailed(Exception):
    """Stands in for the real error, which is logged already and might quote a message."""


def handler(event: Event, context: LambdaContext) -> Event:
    return create_handler(deployed_services())(event, context)


@lru_cache(maxsize=1)
def create_handler(services: Services) -> Handler:
    def handle(event: Event, context: LambdaContext) -> Event:
        # By default, one user's failure would fail every later record in the batch.
        processor = SqsFifoPartialProcessor(skip_group_on_error=True)
        processor.raise_on_entire_batch_failure = False  # that is no crash either
        reply = process_partial_response(
            event, lambda record: _work(services, record, context), processor, context
        )
        failed = {failure["itemIdentifier"] for failure in reply["batchItemFailures"]}
        _back_off(services, [r for r in SQSEvent(event).records if r.message_id in failed])
        return dict(reply)

    return handle


def _work(services: Services, record: SQSRecord, context: LambdaContext) -> None:
    job_run = JobRun.lasting(context.get_remaining_time_in_millis() / 1000)
    try:
        job = Job.model_validate_json(record.body)
    except ValueError as error:
        log_crash(error)
        raise JobFailed from None
    with traced(job.request_id or context.aws_request_id, user=job.user):
        finished = False
        try:
            services.worker.work(job, job_run)
            finished = True
        except TwotierError as error:
            logger().error(
                "job_failed", extra={"error": type(error).__name__, "detail": str(error)}
            )
        except Exception as error:  # noqa: BLE001 - the job is reported as failed below
            log_crash(error)
        _report(job_run, finished=finished)
    if not finished:
        raise JobFailed


def _report(job_run: JobRun, *, finished: bool) -> None:
    counts = {
        "embedded": job_run.embedded,
        "extracted": job_run.extracted,
        "failed": job_run.failed,
    }
    logger().info("job", extra={**counts, "finished": finished})
    publish(
        {
            "ExtractionLag": job_run.lag_seconds * 1000,
            "ExtractionFailures": job_run.failed,
            "JobFailures": not finished,
            "InputTokens": job_run.usage.input_tokens,
            "OutputTokens": job_run.usage.output_tokens,
        }
    )


def _back_off(services: Services, records: list[SQSRecord]) -> None:
    """A failed job holds up its user's later ones, so a blip must not cost a whole timeout."""
    with suppress(QueueUnavailable):  # then the visibility timeout brings them back
        for record in records:
            tries = int(record.attributes.approximate_receive_count)
            seconds = min(2 ** (tries - 1), _MAX_BACKOFF_SECONDS)
            services.queue.retry_in(record.receipt_handle, seconds)
