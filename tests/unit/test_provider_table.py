"""What has to name a vendor agrees with the table of providers."""

import json
from pkgutil import resolve_name
from typing import get_args

import pytest

from tests.support.template import CHECKOUT, EVERY_OPTION, Stack, source
from twotier import settings
from twotier.adapters.providers.table import CHAT, CHOOSING_KEYS, EMBEDDINGS, MODEL_KEYS


def test_the_provider_settings_take_the_names_in_the_table():
    assert set(get_args(settings.Provider)) == CHAT.keys(), "Update Provider in settings.py."
    assert set(get_args(settings.EmbeddingProvider)) == EMBEDDINGS.keys(), "Update settings.py."
    allowed = source()["Parameters"]["EmbeddingProvider"]["AllowedValues"]
    assert set(allowed) == {"", *EMBEDDINGS}, "Update EmbeddingProvider in template.yaml."


@pytest.mark.parametrize(
    ("adapters", "methods"),
    [
        (CHAT, {"reply", "stream", "complete_json"}),
        (EMBEDDINGS, {"embed_query", "embed_documents"}),
    ],
)
def test_an_adapter_has_its_settings_and_methods(adapters, methods):
    for adapter in adapters.values():
        for field in adapter.needs(settings.Settings()):
            assert field in settings.Settings.model_fields, f"Add {field} to settings.py."
        missing = methods - set(dir(resolve_name(f"twotier.adapters.providers.{adapter.path}")))
        assert not missing, f"Give {adapter.path} the methods {missing}."


@pytest.mark.parametrize(
    ("function", "keys"),
    [
        ("ApiFunction", MODEL_KEYS),
        ("StreamFunction", MODEL_KEYS),
        ("ExtractFunction", MODEL_KEYS),
        ("SweepFunction", [key for key in MODEL_KEYS if key != "ANTHROPIC_API_KEY"]),
    ],
)
def test_a_function_is_given_the_keys_of_the_models_that_it_uses(function, keys):
    environment = Stack(**EVERY_OPTION).environment(function)
    for key in keys:
        assert key in environment, f'Add {key}: "" to Globals in template.yaml.'
        assert key in environment["TWOTIER_PARAMETERS"].split(","), (
            f"Add {key} to the TWOTIER_PARAMETERS of {function} in template.yaml, and to its role."
        )


@pytest.mark.parametrize("key", CHOOSING_KEYS)
def test_sam_local_passes_each_key_on(key):
    example = "infra/events/env.example.json"
    variables = json.loads((CHECKOUT / example).read_text())["Parameters"]
    assert key in variables, f"Add {key} to {example}."
