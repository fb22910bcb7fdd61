"""What a release offered has only grown."""

from pathlib import Path

import pytest

from tests.release import public_names
from tests.release.growth import schema_losses, signature_losses

TEXT, NULL = {"type": "string"}, {"type": "null"}


def test_the_routes_and_the_settings_have_only_grown(release, make_app):
    today = public_names.schemas(make_app())
    assert list(schema_losses(release.json("schemas.json"), today)) == []


def test_the_commands_and_the_clients_have_only_grown(release):
    today = public_names.signatures(Path(__file__).parents[2])
    assert list(signature_losses(release.json("signatures.json"), today)) == []


@pytest.mark.parametrize(
    ("side", "old", "new", "is_growth"),
    [
        ("takes", TEXT, {"anyOf": [TEXT, NULL]}, True),
        ("gives", TEXT, {"anyOf": [TEXT, NULL]}, False),
        ("takes", {"anyOf": [TEXT, NULL]}, TEXT, False),
        ("takes", {"minimum": 1}, {"minimum": 0}, True),
        ("takes", {"minimum": 0}, {"minimum": 1}, False),
        ("takes", TEXT, TEXT | {"maxLength": 9}, False),
        ("takes", {"default": 1}, {"default": 2}, False),
        ("takes", {"const": "a"}, {"enum": ["a", "b"]}, True),
        ("takes", {"enum": ["a", "b"]}, {"const": "a"}, False),
        ("takes", {}, {"required": ["a"]}, False),
        ("gives", {}, {"required": ["a"]}, True),
        ("gives", {"required": ["a"]}, {}, False),
        ("gives", {"items": {"properties": {"a": TEXT}}}, {"items": {"properties": {}}}, False),
    ],
)
def test_what_counts_as_growth_of_a_schema(side, old, new, is_growth):
    released, today = ({"GET /": {"takes": {}, "gives": {}, side: s}} for s in (old, new))
    assert any(schema_losses(released, today)) != is_growth


@pytest.mark.parametrize(
    ("new", "is_growth"),
    [
        ("a? b? x? * c? y?", True),
        ("b? a * c?", False),
        ("a b * c?", False),
        ("a * b? c?", False),
        ("a b? *", False),
        ("a b? * c? y", False),
    ],
)
def test_what_counts_as_growth_of_a_signature(new, is_growth):
    assert any(signature_losses({"f": "a b? * c?"}, {"f": new})) != is_growth
