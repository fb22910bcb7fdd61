"""Whole exports, over the API."""


def export_pages(user, limit=200):
    pages = [user.get(f"/v1/export?limit={limit}")]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(user.get(f"/v1/export?limit={limit}&cursor={cursor}"))
    return pages


def exported(user, kind=None, limit=200):
    """The user's records, in an order that does not depend on row ids."""
    records = (record for page in export_pages(user, limit) for record in page["records"])
    return sorted((r for r in records if kind in (None, r["type"])), key=str)


def import_pages(user, pages):
    return sum(user.ok("POST", "/v1/import", page)["imported"] for page in pages)
