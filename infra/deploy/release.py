"""The steps of a deploy: check, store, build and hand over to CloudFormation."""

import os
import subprocess
from dataclasses import replace

import click
from cfnlint.helpers import REGIONS  # type: ignore[import-untyped]
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER  # type: ignore[import-untyped]

from twotier.adapters.aws.deployment import Deployment
from twotier.adapters.postgres.diagnosis import migrate_and_report
from twotier.bootstrap import Services
from twotier.cli.checks import run_checks
from twotier.cli.doctor import show
from twotier.errors import Misconfigured
from twotier.settings import Settings

from . import CHECKOUT
from .plan import DERIVED, Plan, option_variable
from .tools import bin_folder

_UNRESERVABLE = 100  # Lambda keeps this much of an account's quota for all other functions
_RETENTION = "TWOTIER_RETENTION_DAYS"


def for_region(plan: Plan, deployment: Deployment, *, streaming_chosen: bool) -> Plan:
    """Leaves out streaming where Lambda has no function URLs, going by cfn-lint's tables.

    Those can be out of date, so the env file has the last word, and a stack keeps a URL it has.
    """
    region = deployment.region
    if (
        region not in REGIONS
        or "AWS::Lambda::Url" in PROVIDER_SCHEMA_MANAGER.get_resource_types(region)
        or plan.options["StreamConcurrency"] == "0"
        or deployment.has_output("StreamUrl")
    ):
        return plan
    if streaming_chosen:
        click.echo(
            f"Lambda is not known to have function URLs in {region}. If the deploy fails on "
            "AWS::Lambda::Url, set STACK_STREAM_CONCURRENCY=0."
        )
        return plan
    click.echo(
        f"Lambda has no function URLs in {region}, so streaming is left out and each reply comes "
        "in one piece. If it has them by now, set STACK_STREAM_CONCURRENCY=20."
    )
    return replace(plan, options=plan.options | {"StreamConcurrency": "0"})


def check(plan: Plan, deployment: Deployment, *, archive_chosen: bool) -> None:
    if (deployment.describe() or {}).get("StackStatus") == "ROLLBACK_COMPLETE":
        raise Misconfigured(
            f"The first deploy of {plan.stack_name} failed, and left an empty stack. Remove it "
            "with `make destroy`, then deploy again."
        )
    if deployment.options().get("Archive") == "true" and not archive_chosen:
        raise Misconfigured(
            "This stack has an archive, and the env file does not mention it. Add "
            "STACK_ARCHIVE=true, or false to disconnect the bucket for good."
        )
    _check_key(plan.options["KmsKeyArn"], deployment)
    _check_quota(plan, deployment.lambda_quota())
    settings = Settings.from_variables(plan.variables | {"AWS_REGION": deployment.region})
    if not show(run_checks(settings, before_deploy=True)):
        raise Misconfigured("A check failed, so nothing was stored or deployed.")


def _check_key(key: str, deployment: Deployment) -> None:
    deployed = deployment.options().get("KmsKeyArn")
    if deployed and key != deployed:
        raise Misconfigured(
            "This stack is encrypted with a key of yours. With another, or none, it could not read "
            f"its archive or the jobs that are waiting. Keep STACK_KMS_KEY_ARN={deployed}"
        )
    if key and key.split(":")[3] != deployment.region:
        raise Misconfigured(f"STACK_KMS_KEY_ARN must name a key in {deployment.region}.")


def _check_quota(plan: Plan, quota: int) -> None:
    reserved, fixes = int(plan.options["StreamConcurrency"]), []
    if reserved and quota < reserved + _UNRESERVABLE:
        fixes.append("STACK_STREAM_CONCURRENCY=0, which sends each reply in one piece")
        reserved = 0
    # The workers and the API share what is not reserved, and a backlog must not lock the API out.
    if int(plan.options["WorkerConcurrency"]) > (most := max(2, (quota - reserved) // 2)):
        fixes.append(f"STACK_WORKER_CONCURRENCY={most}, which leaves half to the API")
    if fixes:
        raise Misconfigured(
            f"This account may run only {quota} Lambda functions at once. Ask for more in Service "
            f"Quotas, or set {', and '.join(fixes)}."
        )


def undeployed_options(plan: Plan, deployment: Deployment) -> list[str]:
    """The variables of the options that the stack does not have yet, if there is a stack."""
    if not (deployed := deployment.options()):
        return []
    # A stack of an earlier release lacks the newer options, which are all empty by default.
    changed = [name for name, value in plan.options.items() if deployed.get(name, "") != value]
    variables = [DERIVED.get(name) or option_variable(name) for name in changed]
    return variables if plan.tags == deployment.tags() else [*variables, "STACK_TAGS"]


def store(plan: Plan, deployment: Deployment) -> list[str]:
    """Gives the variables that it held back, which must wait until the stack has its archive."""
    # With no bucket, the sweep would remove old messages that nothing has archived.
    must_wait = plan.options["Archive"] == "true" and not deployment.has_output("ArchiveBucket")
    held = [_RETENTION] if must_wait and _RETENTION in plan.variables else []
    stored = deployment.parameters.read(["DATABASE_URL"]).get("DATABASE_URL")
    if stored not in (None, plan.variables["DATABASE_URL"]):
        # Running functions will move to this database, and only new code makes the stack migrate.
        migrate_and_report(Services(Settings.from_variables(plan.variables)).database)
    # Functions that are running cannot read under a new key until the deploy gives them the right.
    key = (deployment.options() or plan.options).get("KmsKeyArn")
    variables = {name: value for name, value in plan.variables.items() if name not in held}
    deployment.parameters_under(key).store(variables, plan.tags)
    return held


def deploy(plan: Plan, deployment: Deployment) -> None:
    overrides = [f'{name}="{value}"' for name, value in plan.options.items()]
    options = ["--no-confirm-changeset", "--parameter-overrides", *overrides]
    if plan.tags:
        options += ["--tags", " ".join(f'"{key}"="{value}"' for key, value in plan.tags.items())]
    sam("deploy", *stack_arguments(deployment), *options)


def stack_arguments(deployment: Deployment) -> list[str]:
    return ["--stack-name", deployment.name, "--region", deployment.region]


def sam(*arguments: str) -> None:
    path = f"{bin_folder('python3.13', 'sam')}{os.pathsep}{os.environ['PATH']}"
    environment = {"SAM_CLI_TELEMETRY": "0", **os.environ, "PATH": path}
    if subprocess.run(["sam", *arguments], cwd=CHECKOUT, env=environment).returncode:
        raise click.ClickException(f"`sam {arguments[0]}` failed. Its output above says why.")
