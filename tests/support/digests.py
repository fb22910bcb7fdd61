"""Titles and digests for tests of what becomes of them, whatever the worker would have written."""

TITLE, DIGEST = "Quollhaven trip", "Planned a trip to Quollhaven."


def give_digests(user):
    """To each of the user's sessions, covering all of its messages."""
    user.app.sql(
        """
        UPDATE twotier.sessions SET title = %s, digest = %s, digest_seq = last_seq
        WHERE user_id = (SELECT id FROM twotier.users WHERE key = %s)
        """,
        [TITLE, DIGEST, user.key],
    )


def digests(user):
    """The (title, digest) of each listed session that has either."""
    listed = user.get("/v1/sessions")["sessions"]
    return {s["id"]: (s["title"], s["digest"]) for s in listed if s["title"] or s["digest"]}
