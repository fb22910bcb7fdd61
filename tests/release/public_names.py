"""Describes what programs may rely on, in the same way for a release and for today's code.

A signature is a line of words: the positional parameters, `*`, then the named ones. A `?` marks
one that may be left out. A name that is not called has an empty signature.
"""

import inspect
import json
import re
import typing

import click

import twotier
import twotier.client
from twotier.cli.main import main
from twotier.client import replies
from twotier.local.stack import Stack, run_stack
from twotier.settings import Settings

PROTOCOLS = {"__enter__", "__exit__", "__iter__", "__next__"}


def schemas(app):
    """The OpenAPI document's operations and components, and the settings, without their prose."""
    document = app.call("GET", "/openapi.json").body
    found = {
        f"{method.upper()} {path}": _operation(operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    components = document["components"]["schemas"]
    found |= {f"#/components/schemas/{name}": value for name, value in components.items()}
    settings = Settings.model_json_schema()
    found |= {f"#/$defs/{name}": value for name, value in settings.pop("$defs", {}).items()}
    return _without_prose(found | {"settings": {"takes": settings, "gives": {}}})


def _operation(operation):
    """What it takes and what it gives, each as the schema of one object."""
    takes = {f"{p['in']} {p['name']}": p for p in operation.get("parameters", [])}
    body = operation.get("requestBody", {})
    for media_type, content in body.get("content", {}).items():
        takes[media_type] = content | {"required": body.get("required")}
    gives = operation["responses"].get("200", {}).get("content", {})
    return {
        "takes": {
            "properties": {name: part.get("schema", {}) for name, part in takes.items()},
            "required": [name for name, part in takes.items() if part.get("required")],
        },
        "gives": {"properties": {name: part.get("schema", {}) for name, part in gives.items()}},
    }


def _without_prose(value):
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _without_prose(item)
        for key, item in value.items()
        if not (key in ("description", "summary", "title") and isinstance(item, str))
    }


def signatures(checkout):
    typescript = _typescript(checkout / "clients/typescript")
    return dict(sorted([*_commands(main, "twotier"), *_python(), *typescript]))


def _signature(positional, named):
    """Both are pairs of a name and whether it is required."""
    words = [*positional, ("*", True), *sorted(named)]
    return " ".join(name if required else f"{name}?" for name, required in words)


def _commands(command, path):
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    options = [p for p in command.params if isinstance(p, click.Option)]
    named = []
    for option in options:
        takes = "" if option.is_flag else "="
        named += [(flag + takes, option.required) for flag in option.opts + option.secondary_opts]
        named += [(f"{option.opts[0]}={c}", False) for c in getattr(option.type, "choices", ())]
        named += [(f"${option.envvar}", False)] if option.envvar else []
    yield f"command {path}", _signature([("_", a.required) for a in arguments], named)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{path} {name}")


def _python():
    client = twotier.client
    yield from (
        (f"python twotier.{name}", "") for name in twotier.__all__ if getattr(twotier, name)
    )
    for function in (client.Client, client.ApiError, run_stack):
        yield f"python {function.__name__}()", _python_signature(function)
    for name in set(dir(client.ApiError("", 400))) - set(dir(Exception)):
        if name[0] != "_":
            yield f"python ApiError.{name}", ""
    for name in {"url", "api_key"} & Stack.__annotations__.keys():
        yield f"python Stack.{name}", ""
    for owner in client.__all__:
        for name, member in inspect.getmembers(getattr(client, owner)):
            if name in PROTOCOLS or (isinstance(member, property) and name[0] != "_"):
                yield f"python {owner}.{name}", ""
            elif inspect.isfunction(member) and name[0] != "_":
                yield f"python {owner}.{name}()", _python_signature(member)
    for owner, model in inspect.getmembers(replies, inspect.isclass):
        if owner[0] != "_" and model.__module__.startswith("twotier."):
            computed = inspect.getmembers_static(model, lambda m: isinstance(m, property))
            names = [*model.model_fields, *(name for name, _ in computed)]
            fields = [(name, False) for name in names if not name.startswith(("_", "model_"))]
            yield f"python replies.{owner}", _signature([], fields)


def _python_signature(function):
    positional, named = [], []
    for name, parameter in inspect.signature(function).parameters.items():
        required = parameter.default is parameter.empty
        if parameter.kind is parameter.VAR_KEYWORD:
            [options] = typing.get_args(typing.get_type_hints(function)[name])
            named += [(key, key in options.__required_keys__) for key in options.__annotations__]
        elif parameter.kind is parameter.VAR_POSITIONAL:
            positional.append(("...", False))
        elif name != "self":
            is_named = parameter.kind is parameter.KEYWORD_ONLY
            (named if is_named else positional).append((name, required))
    return _signature(positional, named)


def _typescript(package):
    """Reads the source as Prettier lays it out, so that this needs no Node."""
    for entry, files in json.loads((package / "package.json").read_text())["exports"].items():
        index = package / files["default"].replace("dist", "src").replace(".js", ".ts")
        for names in re.findall(r"^export (?:type )?\{(.*?)\}", index.read_text(), re.M | re.S):
            for name in re.findall(r"(\w+)\s*(?:,|$)", names):
                yield f"typescript {entry} exports {name}", ""
    source = "\n".join(path.read_text(encoding="utf-8") for path in package.glob("src/**/*.ts"))
    source = re.sub(r"/\*\*.*?\*/|^ *//[^\n]*", "", source, flags=re.M | re.S)
    for name in ("TwotierOptions", "MemoryOptions", "TwotierError"):
        yield f"typescript {name}", _signature([], _fields(name, source).items())
    client = re.search(r"^export class Twotier \{.*?^\}", source, re.M | re.S)[0]
    methods = re.findall(r"^  (?:async )?\*?(\w+)\((.*?)\)(?:: | \{)", client, re.M | re.S)
    functions = re.findall(r"^export function (memory\w+)\((.*?)\): ", source, re.M | re.S)
    for name, parameters in methods + functions:
        positional = [("_", not re.search(r"\?:| = ", p)) for p in _outermost(parameters)]
        options = set(re.findall(r"[{;] (\w+)\?:", parameters))
        options |= set(re.findall(r'Pick<.*?, "(\w+)">', parameters))
        for type_name in re.findall(r"\b[A-Z]\w*Options\b", parameters):
            options |= _fields(type_name, source).keys()
        yield f"typescript {name}()", _signature(positional, [(o, False) for o in options])


def _outermost(parameters):
    """Each parameter, without what it has in brackets."""
    nested = r"\{[^{}]*\}|<[^<>]*>"
    while re.search(nested, parameters):
        parameters = re.sub(nested, "", parameters)
    return [parameter for parameter in parameters.split(",") if parameter.strip()]


def _fields(type_name, source):
    """Whether each field of a type is required, with those of the types that it builds on."""
    declared = rf"^(?:export )?(?:interface|type|class) {type_name}\b(.*?)(?=^\w|\Z)"
    found = re.search(declared, source, re.M | re.S)
    if not found:
        return {}
    fields = {}
    for base in re.findall(r"\b[A-Z]\w+", found[1].partition("{")[0]):
        fields |= _fields(base, source)
    for name, optional in re.findall(r"(?:^  (?:readonly )?|[{;] )(\w+)(\??):", found[1], re.M):
        fields[name] = fields.get(name, True) and not optional
    return fields
