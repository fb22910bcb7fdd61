"""The reply that the local stack gives when it has no chat model."""

import re
from collections.abc import Iterator
from dataclasses import replace

from twotier.adapters.providers.table import CHOOSING_KEYS
from twotier.models.basics import UserKey
from twotier.models.chat import Completion, Prompt, Usage
from twotier.models.recall import Query, SearchResult
from twotier.ports import Search

# Stored replies start the same, whichever keys their release named.
OPENING = "No chat model is set, so this is a fixed offline reply."
_REPLY = (
    f"{OPENING} Memory works without one. "
    f"For real answers, put {' or '.join(CHOOSING_KEYS)} in a file and run "
    "`twotier dev --env-file FILE`."
)


class OfflineChat:
    """Never repeats the prompt: a reply is stored, and would outlive what it quoted."""

    name = "offline"

    def reply(self, prompt: Prompt, timeout_seconds: float) -> Completion:
        return Completion(_REPLY, Usage())

    def stream(self, prompt: Prompt, timeout_seconds: float) -> Iterator[str | Completion]:
        yield from re.findall(r"\S+\s*", _REPLY)
        yield self.reply(prompt, timeout_seconds)


class WithoutOfflineReplies:
    """A search that leaves out the fixed reply: it would follow every hit, and says nothing."""

    def __init__(self, search: Search) -> None:
        self._search = search

    def search(self, user: UserKey, query: Query) -> SearchResult:
        found = self._search.search(user, query)
        return replace(found, hits=[hit for hit in found.hits if not hit.text.startswith(OPENING)])
