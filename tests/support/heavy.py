"""Users with many memories, many values of a fact, or many statements, loaded by an import."""

from datetime import UTC, datetime, timedelta
from itertools import islice

from twotier.models.basics import MAX_ITEMS

_START = datetime(2024, 1, 1, tzinfo=UTC)


def statement(n, source=None):
    return {"said_at": (_START + timedelta(minutes=n)).isoformat(), "seq": n + 1, "source": source}


def statements(count, id_chars=32):
    names = (str(n).rjust(id_chars, "m") for n in range(count))
    return [
        statement(n, {"session_id": "s" * id_chars, "message_id": name})
        for n, name in enumerate(names)
    ]


def memory(name, text, said, **more):
    fields = {"id": name, "topic": name, "text": text, "items": [], "statements": said}
    return {"type": "memory", **fields, **more}


def fact(key, value, said):
    return {"type": "fact", "key": key, "value": value, "items": [], "statements": said}


def notes(count):
    return [memory(f"note{n}", f"Owns stamp number {n}.", [statement(n)]) for n in range(count)]


def values(key, count):
    """Each with a memory that restates it."""
    facts = [fact(key, f"town {n}", [statement(n)]) for n in range(count)]
    return facts + [
        memory(
            f"{key}{n}",
            f"Has town {n} as {key}.",
            [statement(n)],
            restates={"key": key, "value": f"town {n}"},
        )
        for n in range(count)
    ]


def load(user, records):
    rest = iter(records)
    while page := list(islice(rest, MAX_ITEMS)):
        user.post("/v1/import", version=1, records=page)
