"""The steps of a deploy: check, store, build and hand over to CloudFormation."""

import os
import subprocess
from contextlib import closing

import click

from twotier.adapters.deployment import Deployment
from twotier.adapters.postgres.diagnosis import explained
from twotier.bootstrap import Services
from twotier.cli.checks import examine
from twotier.cli.doctor import show
from twotier.errors import Misconfigured
from twotier.settings import Settings

from . import CHECKOUT
from .plan import Plan
from .tools import bin_folder

_UNRESERVABLE = 100  # Lambda keeps this much of an account's quota for all other functions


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
    reserved = int(plan.options["StreamConcurrency"])
    if reserved and (quota := deployment.lambda_quota()) < reserved + _UNRESERVABLE:
        raise Misconfigured(
            f"This account may run {quota} Lambda functions at once, and streaming needs "
            f"{reserved + _UNRESERVABLE}. Ask for more in Service Quotas, or set "
            "STACK_STREAM_CONCURRENCY=0 to deploy without streaming."
        )
    settings = Settings.from_variables(plan.variables | {"AWS_REGION": deployment.region})
    if not show(examine(settings, before_deploy=True)):
        raise Misconfigured("A check failed, so nothing was stored or deployed.")


def store(plan: Plan, deployment: Deployment) -> None:
    stored = deployment.parameters.read(["DATABASE_URL"]).get("DATABASE_URL")
    if stored not in (None, plan.variables["DATABASE_URL"]):
        # Running functions will move to this database, and only new code makes the stack migrate.
        services = Services(Settings.from_variables(plan.variables))
        with closing(services.database), explained():
            services.migrate()
    deployment.parameters.store(plan.variables)


def build() -> None:
    sam("build")


def deploy(plan: Plan, deployment: Deployment) -> None:
    overrides = [f'{name}="{value}"' for name, value in plan.options.items()]
    sam("deploy", *at(deployment), "--no-confirm-changeset", "--parameter-overrides", *overrides)


def at(deployment: Deployment) -> list[str]:
    return ["--stack-name", deployment.name, "--region", deployment.region]


def sam(*arguments: str) -> None:
    path = f"{bin_folder('python3.13', 'sam')}{os.pathsep}{os.environ['PATH']}"
    environment = {"SAM_CLI_TELEMETRY": "0", **os.environ, "PATH": path}
    if subprocess.run(["sam", *arguments], cwd=CHECKOUT, env=environment).returncode:
        raise click.ClickException(f"`sam {arguments[0]}` failed. Its output above says why.")
