"""The notation's extractor, with the judgements that checks and requests to forget need.

A candidate states a text if both hold one of `words`. "forget WORD" asks to forget the shown
memories and facts with that word. A digest is the texts that it covers.
"""

import re

from tests.support.notation import notation_extractor


def judging_extractor(*words):
    extractor = notation_extractor()
    propose = extractor.script

    def script(request):
        return propose(request) | {
            "repeats": [_repeats(check, words) for check in request.checks],
            "forget": list(_forget(request)),
            "digests": [_digest(digest, request) for digest in request.digests],
        }

    extractor.script = script
    return extractor


def _repeats(check, words):
    wanted = [word for word in words if word in check.text]
    stating = [c.number for c in check.candidates if any(word in c.text for word in wanted)]
    return {"check": check.number, "candidates": stating}


def _forget(request):
    for message in request.messages:
        if message.is_new and (asked := re.search(r"forget (\w+)", message.text)):
            word = asked[1]
            yield {
                "source": message.number,
                "quote": asked[0],
                "subject": word,
                "memories": [memory.number for memory in request.memories if word in memory.text],
                "facts": [
                    {"key": key, "item": word}
                    for key, value in request.facts.items()
                    if word in value
                ],
            }


def _digest(digest, request):
    said = [message.text for message in request.messages if message.session == digest.session]
    return {
        "session": digest.session,
        "title": "Chat",
        "text": " ".join([digest.text or "", *said]),
    }


def reply(text):
    return {"role": "assistant", "content": text}


def memory_id(user, word):
    [found] = [m for m in user.get("/v1/memories?limit=200")["memories"] if word in m["text"]]
    return found["id"]


def progress(user):
    status = user.me()
    return status["pending"], status["failed"]


def given(user, query):
    """All that another session's model, or a reader of the list of sessions, could be given."""
    context = user.context("elsewhere", query)
    hits = [hit["text"] for hit in user.recall(query, top_k=50)]
    notes = [f"{s['title']} {s['digest']}" for s in user.get("/v1/sessions?limit=200")["sessions"]]
    return "\n".join([context["system"], *hits, *notes])


def shown(requests):
    return "\n".join(map(repr, requests))
