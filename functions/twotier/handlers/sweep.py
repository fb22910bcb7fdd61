"""The sweep function, run on a schedule. The event `{"retry_failed": true}` does only that."""

from dataclasses import asdict

from aws_lambda_powertools.utilities.typing import LambdaContext

from twotier.bootstrap import Services
from twotier.core.extraction.job_run import JobRun
from twotier.errors import TwotierError
from twotier.handlers.runtime import Event, Handler, deployed_services
from twotier.handlers.telemetry import log_crash, logger, traced


def handler(event: Event, context: LambdaContext) -> Event:
    return create_handler(deployed_services())(event, context)


def create_handler(services: Services) -> Handler:
    def handle(event: Event, context: LambdaContext) -> Event:
        job_run = JobRun.lasting(context.get_remaining_time_in_millis() / 1000)
        with traced(context.aws_request_id):
            try:
                if event.get("retry_failed"):
                    done = {"retried": services.sweep.retry_failed(job_run)}
                else:
                    done = asdict(services.sweep.run(job_run))
            except Exception as error:  # noqa: BLE001 - raised again, without what it may quote
                log_crash(error)
                reason = str(error) if isinstance(error, TwotierError) else type(error).__name__
                raise RuntimeError(f"The sweep failed: {reason}") from None
            logger().info("swept", extra=done)
        return done

    return handle
