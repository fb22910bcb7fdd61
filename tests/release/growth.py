"""Says what a program written against a release would miss today. public_names.py gives both."""

import math

LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# How much to recall is the server's choice when the caller makes none.
FREE_DEFAULTS = (
    "POST /v1/context takes application/json top_k",
    "POST /v1/chat takes application/json top_k",
    "POST /v1/chat/stream takes application/json top_k",
    "settings ",
)


def signature_losses(released, today):
    for name, signature in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif signature and not _takes_the_same_calls(signature, today[name]):
            yield f"{name} was `{signature}`, and is `{today[name]}`"


def _takes_the_same_calls(released, today):
    (old_order, old_named), (new_order, new_named) = (
        [part.split() for part in signature.split("*")] for signature in (released, today)
    )
    kept, added = new_order[: len(old_order)], new_order[len(old_order) :]
    named = added + new_named
    return (
        len(kept) == len(old_order)
        and all(new in (old, f"{old}?") for old, new in zip(old_order, kept, strict=True))
        and all(old in named or f"{old}?" in named for old in old_named)
        and all(new.endswith("?") or new in old_named for new in named)
    )


def schema_losses(released, today):
    for name, old in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif not name.startswith("#"):
            for side in ("takes", "gives"):
                comparison = _Comparison(released, today, is_input=side == "takes")
                yield from comparison.losses(old[side], today[name][side], f"{name} {side}")


class _Comparison:
    """An input accepts all that it did. A reply holds all that it did, in the same types."""

    def __init__(self, released, today, is_input):
        self.released, self.today, self.is_input = released, today, is_input

    def losses(self, old, new, where):
        if "default" in old and self.is_input and not where.startswith(FREE_DEFAULTS):
            yield from _changed("default", old, new, where)
        olds, news = _alternatives(old, self.released), _alternatives(new, self.today)
        for one in olds:
            attempts = [list(self._of_one_type(one, other, where)) for other in news]
            yield from min(
                attempts, key=lambda found: (f"{where}: type changed" in found, len(found))
            )
        old_types, new_types = ({one.get("type") for one in side} for side in (olds, news))
        if not self.is_input and None not in old_types and new_types - old_types:
            yield f"{where}: may be of a new type"

    def _of_one_type(self, old, new, where):
        if "type" in new and old.get("type") != new["type"]:
            yield f"{where}: type changed"
            return
        old_values, new_values = _values(old), _values(new)
        if new_values and (old_values - new_values if old_values else self.is_input):
            yield f"{where}: lost values"
        old_required, new_required = set(old.get("required", [])), set(new.get("required", []))
        if self.is_input:
            yield from (f"{where} {name}: newly required" for name in new_required - old_required)
            yield from _tightened(old, new, where)
        else:
            yield from (f"{where} {name}: may be missing" for name in old_required - new_required)
        for name, field in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.losses(field, new["properties"][name], f"{where} {name}")
            else:
                yield f"{where} {name}: is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                yield from self.losses(old[inner], new[inner], f"{where} {inner}")


def _alternatives(schema, document):
    if "$ref" in schema:
        return _alternatives(document[schema["$ref"]], document)
    choices = schema.get("anyOf") or schema.get("oneOf")
    return [one for c in choices for one in _alternatives(c, document)] if choices else [schema]


def _values(schema):
    return {schema["const"]} if "const" in schema else set(schema.get("enum", []))


def _tightened(old, new, where):
    raised = [k for k in LOWER_LIMITS if new.get(k, -math.inf) > old.get(k, -math.inf)]
    lowered = [k for k in UPPER_LIMITS if new.get(k, math.inf) < old.get(k, math.inf)]
    yield from (f"{where}: {limit} is tighter" for limit in raised + lowered)
    for rule in new.keys() & {"pattern", "format"}:
        yield from _changed(rule, old, new, where)
    if new.get("additionalProperties") is False:
        yield from _changed("additionalProperties", old, new, where)


def _changed(key, old, new, where):
    if old.get(key) != new.get(key):
        yield f"{where}: {key} changed"
