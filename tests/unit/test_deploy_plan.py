"""From an env file to what `make deploy` stores and passes to the template."""

import re

import pytest

from infra.deploy.plan import DERIVED, make_plan, option_variable
from tests.support.template import CHECKOUT, source
from twotier.cli.configuration import read_env_file
from twotier.errors import Misconfigured
from twotier.settings import Settings, variable_name

NEEDED = {
    "DATABASE_URL": "postgresql://ada:secret@db.example/memory",
    "UPSTASH_REDIS_REST_URL": "https://redis.example",
    "UPSTASH_REDIS_REST_TOKEN": "token",
    "GEMINI_API_KEY": "key",
}


def test_settings_are_stored_and_options_go_to_the_template():
    plan = make_plan(
        NEEDED
        | {
            "STACK_NAME": "staging",
            "STACK_ARCHIVE": "True",
            "STACK_ALLOWED_ORIGINS": "https://a.example, http://localhost:3000",
            "TWOTIER_PROVIDER": "bedrock",
            "TWOTIER_RECALL_TOOL_RESULTS": "true",
            "TWOTIER_API_KEYS": "dev",
            "AWS_SECRET_ACCESS_KEY": "mine",
            "AWS_REGION": "eu-west-1",
            "STRIPE_KEY": "the app's own",
            "OPENAI_API_KEY": "also the app's own",
        }
    )
    assert plan.stack_name == "staging"
    assert plan.variables == NEEDED | {
        "TWOTIER_PROVIDER": "bedrock",
        "TWOTIER_RECALL_TOOL_RESULTS": "true",
    }
    assert plan.ignored == ["TWOTIER_API_KEYS"]
    defaults = {name: str(rule["Default"]) for name, rule in source()["Parameters"].items()}
    assert plan.options == defaults | {
        "Archive": "true",
        "Bedrock": "true",
        "AllowedOrigins": "https://a.example,http://localhost:3000",
    }


@pytest.mark.parametrize("provider", ["bedrock", "openai"])
def test_another_embedding_provider_needs_no_gemini_key(provider):
    given = {name: value for name, value in NEEDED.items() if name != "GEMINI_API_KEY"}
    plan = make_plan(given | {"TWOTIER_EMBEDDING_PROVIDER": provider, "OPENAI_API_KEY": "key"})
    assert plan.options["EmbeddingProvider"] == provider
    assert ("OPENAI_API_KEY" in plan.variables) == (provider == "openai")


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("TWOTIER_RETENTION_DAY", "7", "Did you mean TWOTIER_RETENTION_DAYS?"),
        ("TWOTIER_WINDOW_MESSAGES", "0", "TWOTIER_WINDOW_MESSAGES"),
        ("STACK_ARCHIVE", "yes", "one of: true, false"),
        ("STACK_WORKER_CONCURRENCY", "1", "from 2 to 1000"),
        ("STACK_ALLOWED_ORIGINS", "https://a.example/", "no slash"),
        ("STACK_SWEEP_SCHEDULE", "daily", "rate(6 hours)"),
        ("STACK_NAME", "my_stack", "letters, digits and hyphens"),
        ("STACK_SUBNET_IDS", "subnet-0a1", "both STACK_SUBNET_IDS and STACK_SECURITY_GROUP_IDS"),
        ("STACK_SECURITY_GROUP_IDS", "default", "ids such as sg-"),
        ("STACK_KMS_KEY_ARN", "arn:aws:kms:us-east-1:123456789012:alias/a", "not an alias"),
        ("STACK_PERMISSIONS_BOUNDARY_ARN", "boundary", "a policy's ARN"),
        ("STACK_TAGS", "team=a, memory", "cannot have `memory`"),
        ("STACK_TAGS", "team=a,team=b", "each name once"),
        ("STACK_TAGS", "AWS:team=a", "starts with aws:"),
    ],
)
def test_a_slip_is_named_before_anything_is_stored(name, value, said):
    with pytest.raises(Misconfigured, match=re.escape(said)):
        make_plan(NEEDED | {name: value})


def test_a_model_server_that_only_this_machine_can_reach_is_refused():
    def plan(host, **more):
        model = {"TWOTIER_PROVIDER": "openai", "OPENAI_BASE_URL": f"http://{host}:11434/v1"}
        return make_plan(NEEDED | model | more)

    vpc = {"STACK_SUBNET_IDS": "subnet-0a1", "STACK_SECURITY_GROUP_IDS": "sg-0c3"}
    for host, more in [("127.0.0.1", {}), ("localhost", vpc), ("10.0.0.5", {})]:
        with pytest.raises(Misconfigured, match="cannot reach OPENAI_BASE_URL"):
            plan(host, **more)
    assert "10.0.0.5" in plan("10.0.0.5", **vpc).variables["OPENAI_BASE_URL"]
    assert "models.example" in plan("models.example").variables["OPENAI_BASE_URL"]


def test_the_example_file_asks_for_all_that_is_needed(tmp_path):
    example = CHECKOUT / ".env.example"
    with pytest.raises(Misconfigured, match=", ".join(NEEDED)):
        make_plan(read_env_file(example))
    uncommented = tmp_path / "all.env"
    uncommented.write_text(re.sub(r"(?m)^# (?=[A-Z_]+=)", "", example.read_text()))
    assert make_plan(read_env_file(uncommented) | NEEDED).options["Archive"] == "true"


def test_the_configuration_page_has_every_setting_with_its_default():
    page = (CHECKOUT / "docs/configuration.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"(?m)^\| `([A-Z0-9_]+)` \| ([^|]*?) ?\|", page))
    defaults = {variable_name(name): info.default for name, info in Settings.model_fields.items()}
    for name, rule in source()["Parameters"].items():
        if name not in DERIVED:
            defaults[option_variable(name)] = rule["Default"]
    others = {"AWS_PROFILE", "STACK_NAME", "STACK_TAGS", "TWOTIER_SETTINGS"}
    others |= {"TWOTIER_PARAMETER_PATH", "TWOTIER_PARAMETERS", "TWOTIER_PARAMETER_KMS_KEY"}
    assert rows.keys() - others == defaults.keys()
    for name, default in defaults.items():
        if default not in (None, (), ""):
            shown = f"{default:g}" if isinstance(default, float) else str(default)
            shown = shown.lower() if isinstance(default, bool) else shown
            assert rows[name] == f"`{shown}`", name
