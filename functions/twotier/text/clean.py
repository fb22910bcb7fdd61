"""Valid JSON can hold characters that Postgres and UTF-8 cannot."""

import re

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """Drops NULs, and marks each half of a broken surrogate pair with U+FFFD."""
    return _UNSTORABLE.sub(lambda found: "" if found[0] == "\0" else "\ufffd", text)
