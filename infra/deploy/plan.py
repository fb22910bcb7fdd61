"""Sorts an env file into the stack's name, the template's parameters and the settings to store."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from cfnlint.decode import cfn_yaml  # type: ignore[import-untyped]
from pydantic.alias_generators import to_snake

from twotier.adapters.providers.table import TO_CHOOSE_EMBEDDINGS, embedding_provider
from twotier.errors import Misconfigured
from twotier.settings import Settings, variable_name

from . import CHECKOUT

_REQUIRED = ("DATABASE_URL", "UPSTASH_REDIS_REST_URL", "UPSTASH_REDIS_REST_TOKEN")
# The stack provides these. A file that `twotier dev` shares may well hold a weak server key.
_PROVIDED = (
    "TWOTIER_API_KEYS",
    "TWOTIER_ARCHIVE_BUCKET",
    "TWOTIER_DEAD_LETTER_QUEUE_URL",
    "TWOTIER_QUEUE_URL",
    "TWOTIER_STREAM_URL",
)
_NOT_FOR_THE_FUNCTIONS = (
    "STACK_NAME",
    "STACK_TAGS",
    "TWOTIER_CACHE_DIR",
    "TWOTIER_URL",
    "TWOTIER_API_KEY",
    "TWOTIER_USER",
)
_TAG = r"(?i)(?!aws:)[\w .:/+@-]{1,128}=[\w .:/+@-]{1,256}"
DERIVED = {"Bedrock": "TWOTIER_PROVIDER", "EmbeddingProvider": "TWOTIER_EMBEDDING_PROVIDER"}
"""The template's parameters that follow a setting."""


@dataclass(frozen=True)
class Plan:
    stack_name: str
    options: dict[str, str]
    """Every parameter of the template, so that one taken out of the file returns to its default."""
    variables: dict[str, str]
    ignored: list[str]
    tags: dict[str, str]
    """The stack's own, which CloudFormation passes on to every resource that takes tags."""


def option_variable(parameter: str) -> str:
    return f"STACK_{to_snake(parameter).upper()}"


def stack_name(given: Mapping[str, str]) -> str:
    name = given.get("STACK_NAME", "twotier")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,63}", name):
        raise Misconfigured(
            "STACK_NAME takes up to 64 letters, digits and hyphens; a letter first."
        )
    return name


def make_plan(given: Mapping[str, str]) -> Plan:
    variables = settings_in(given)
    named = Settings.from_variables(variables)
    missing = [name for name in _REQUIRED if name not in given]
    if not embedding_provider(named):
        missing.append(TO_CHOOSE_EMBEDDINGS)
    if missing:
        raise Misconfigured(f"The env file lacks {', '.join(missing)}. See docs/deploy.md.")
    options = {name: _option(name, rules, given) for name, rules in _chosen_parameters().items()}
    options["Bedrock"] = str(named.provider == "bedrock").lower()
    options["EmbeddingProvider"] = named.embedding_provider or ""
    if bool(options["SubnetIds"]) != bool(options["SecurityGroupIds"]):
        raise Misconfigured("Set both STACK_SUBNET_IDS and STACK_SECURITY_GROUP_IDS, or neither.")
    for name in variables.keys() & {"OPENAI_BASE_URL", "TWOTIER_EMBEDDING_BASE_URL"}:
        if not _is_reachable(variables[name], in_vpc=bool(options["SubnetIds"])):
            raise Misconfigured(
                f"A stack in AWS cannot reach {name}. Give a public address, or a private one "
                "with STACK_SUBNET_IDS. See docs/company-account.md."
            )
    ignored = [name for name in _PROVIDED if name in given]
    return Plan(stack_name(given), options, variables, ignored, _tags(given.get("STACK_TAGS", "")))


def settings_in(given: Mapping[str, str]) -> dict[str, str]:
    """The variables that are meant for the functions, checked."""
    settings = [variable_name(field) for field in Settings.model_fields]
    options = map(option_variable, _chosen_parameters())
    _refuse_unknown(given, [*settings, *options, *_NOT_FOR_THE_FUNCTIONS])
    variables = {
        name: value.strip()
        for name, value in given.items()
        if name in settings and name not in _PROVIDED and not name.startswith("AWS_")
    }
    named = Settings.from_variables(variables)
    if "openai" in (named.provider, named.embedding_provider):
        return variables
    # They are the app's own, and have no place in the stack.
    return {name: value for name, value in variables.items() if not name.startswith("OPENAI_")}


@cache
def _chosen_parameters() -> dict[str, Any]:
    parameters = cfn_yaml.load(str(CHECKOUT / "template.yaml"))["Parameters"]
    return {str(name): rules for name, rules in parameters.items() if name not in DERIVED}


def _is_reachable(url: str, *, in_vpc: bool) -> bool:
    """The checks run on this machine, so a model server on it, or near it, would pass them."""
    try:
        host = urlsplit(url).hostname or ""
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:  # a name
        return True
    return address.is_global or (in_vpc and not address.is_loopback and not address.is_unspecified)


def _tags(text: str) -> dict[str, str]:
    tags = {}
    for pair in filter(None, map(str.strip, text.split(","))):
        key, _, value = map(str.strip, pair.partition("="))
        if not re.fullmatch(_TAG, f"{key}={value}") or key in tags:
            raise Misconfigured(
                f"STACK_TAGS cannot have `{pair}`. Write it like team=memory,cost centre=42, with "
                "each name once and none that starts with aws:. Names and values take letters, "
                "digits, spaces and _ . : / + @ -"
            )
        tags[key] = value
    return tags


def _refuse_unknown(given: Mapping[str, str], known: list[str]) -> None:
    """Other names may be the app's own, but a slip in one of ours would go unnoticed."""
    for name in given:
        if name.startswith(("STACK_", "TWOTIER_")) and name not in known:
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
            raise Misconfigured(f"{name} is not a setting.{hint} See docs/configuration.md.")


def _option(name: str, rules: Mapping[str, Any], given: Mapping[str, str]) -> str:
    """Checked as CloudFormation will, but before anything is stored or built."""
    variable = option_variable(name)
    value = re.sub(r"\s*,\s*", ",", given.get(variable, str(rules["Default"])).strip())
    if allowed := [str(choice) for choice in rules.get("AllowedValues", [])]:
        if value.lower() not in allowed:
            raise Misconfigured(f"{variable} must be one of: {', '.join(allowed)}.")
        return value.lower()
    if rules["Type"] == "Number":
        least, most = rules["MinValue"], rules["MaxValue"]
        if not (value.isdecimal() and least <= int(value) <= most):
            raise Misconfigured(f"{variable} must be a whole number from {least} to {most}.")
        return str(int(value))
    if not re.fullmatch(rules["AllowedPattern"], value):
        raise Misconfigured(f"{variable} {rules['ConstraintDescription']}.")
    return value
