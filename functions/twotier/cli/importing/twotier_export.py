"""Reads what `twotier export` wrote."""

from collections.abc import Iterator
from itertools import chain, pairwise

from twotier.cli.importing.batches import Batch, ReadOptions, check_role
from twotier.cli.importing.entries import Entry, as_stored
from twotier.models.transfer import ExportPage


def matches(entry: Entry) -> bool:
    return {"records", "version"} <= entry.fields.keys()


def read(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Batch]:
    end = Entry("", {})
    for entry, following in pairwise(chain(entries, [end])):
        if entry.fields.get("version") != 1:
            raise entry.error("version", "must be 1. For a later format, upgrade twotier")
        page = entry.validated(ExportPage, as_stored(entry, "records", entry.fields, depth=1))
        if page.next_cursor is None and following is not end:
            raise entry.error("next_cursor", "ends the export, yet more follows; split the file")
        if page.next_cursor is not None and following is end:
            cause = "names a page that is missing, so the file was cut short; export it again"
            raise entry.error("next_cursor", cause)
        for record in page.records:
            check_role(entry, getattr(record, "role", None), options)
        yield Batch(entry.place, entry.fields["records"])
