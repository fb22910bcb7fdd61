"""What has to name a vendor agrees with the table of providers."""

import json
from pkgutil import resolve_name
from typing import get_args

import pytest

from tests.support.template import CHECKOUT, EVERY_OPTION, Stack
from twotier import settings
from twotier.adapters.providers.table import EMBEDDING_KEYS, MODEL_KEYS, PROVIDERS

each_provider = pytest.mark.parametrize("provider", PROVIDERS, ids=lambda provider: provider.name)


def test_the_provider_setting_takes_the_names_in_the_table():
    names = {provider.name for provider in PROVIDERS}
    assert set(get_args(settings.Provider)) == names, "Update Provider in settings.py."


@each_provider
def test_a_providers_settings_exist(provider):
    for field in filter(None, (provider.key_setting, *provider.other_required_settings)):
        assert field in settings.Settings.model_fields, f"Add {field} to Settings in settings.py."


@each_provider
def test_a_providers_classes_do_what_its_row_says(provider):
    methods = {
        provider.chat_class: {"reply", "stream", "complete_json"},
        provider.embedder_class: {"embed_query", "embed_documents"},
    }
    for name in filter(None, methods):
        missing = methods[name] - set(dir(resolve_name(f"{provider.module}:{name}")))
        assert not missing, f"Give {name} in {provider.module} the methods {missing}."


@pytest.mark.parametrize(
    ("function", "keys"),
    [
        ("ApiFunction", MODEL_KEYS),
        ("StreamFunction", MODEL_KEYS),
        ("ExtractFunction", MODEL_KEYS),
        ("SweepFunction", EMBEDDING_KEYS),
    ],
)
def test_a_function_is_given_the_keys_of_the_models_that_it_uses(function, keys):
    environment = Stack(**EVERY_OPTION).environment(function)
    for key in keys:
        assert key in environment, f'Add {key}: "" to Globals in template.yaml.'
        assert key in environment["TWOTIER_PARAMETERS"].split(","), (
            f"Add {key} to the TWOTIER_PARAMETERS of {function} in template.yaml, and to its role."
        )


@pytest.mark.parametrize("key", MODEL_KEYS)
def test_sam_local_passes_each_key_on(key):
    example = "infra/events/env.example.json"
    variables = json.loads((CHECKOUT / example).read_text())["Parameters"]
    assert key in variables, f"Add {key} to {example}."
