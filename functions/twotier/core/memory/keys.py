"""One fact, however its key is spelt."""

import re
from collections.abc import Collection


def stored_key(key: str, *known: Collection[str]) -> str:
    """The key that a value is stored under: `diet` for `Diet`, if the user has that one.

    Takes groups of keys, the preferred first. In a group, a key that is spelt the same comes first.
    """
    for keys in known:
        if key in keys:
            return key
        if alike := [other for other in keys if folded(other) == folded(key)]:
            return max(alike)  # the one in lower case
    return key


def folded(key: str) -> str:
    return re.sub(r"(?<=[a-z])[_-](?=[a-z])", "", key.lower())
