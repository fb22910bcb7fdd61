"""The SQL functions in sql/, under names that change whenever their source does."""

import re
from functools import cache
from importlib import resources

from twotier.models.basics import digest

_NAME = re.compile(r"\bsearch\.(\w+)")


@cache
def source() -> str:
    files = sorted((resources.files(__package__) / "sql").iterdir(), key=lambda file: file.name)
    return "".join(file.read_text(encoding="utf-8") for file in files if file.name.endswith(".sql"))


@cache
def version(sql: str) -> str:
    return digest(sql).hex()[:10]


def versioned(sql: str) -> str:
    """Gives each `search.NAME` the name that it is installed under."""
    return _NAME.sub(rf"twotier.\1_{version(source())}", sql)


def as_migration() -> dict[str, str]:
    return {f"search_{version(source())}": versioned(source())}
