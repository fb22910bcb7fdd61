"""Recognises each file's format, and checks all of it, before anything is sent."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from twotier.cli.importing import chatgpt, claude, conversations, mem0, messages, twotier_export
from twotier.cli.importing.batches import Batch, ReadOptions, Spool
from twotier.cli.importing.entries import Entry, UnknownFormat
from twotier.cli.importing.estimate import Estimate
from twotier.cli.importing.owners import Owners
from twotier.cli.importing.sources import Sources
from twotier.errors import InvalidInput

# A first line that is faulty should be named as that, and not make the file unknown.
_ENTRIES_TO_RECOGNISE = 5


@dataclass(frozen=True)
class Format:
    name: str
    item: str
    """What the user is told that it holds."""
    matches: Callable[[Entry], bool]
    read: Callable[[Iterator[Entry], ReadOptions], Iterator[Batch]]
    options: Sequence[str] = ()
    """Those that it takes, of the options that are not for every format."""
    has_global_ids: bool = False
    """Two messages with one id are the same message, even if the text has changed."""


_OF_MEMORIES = ("--agent", "--metadata", "--keep-agents")
_OF_CHATS = ("--agent", "--metadata", "--keep")
_OF_MESSAGES = (*_OF_CHATS, "--session", "--ignore")
# The first that matches a file reads it.
_FORMATS = (
    Format("twotier", "record", twotier_export.matches, twotier_export.read),
    Format("mem0", "memory", mem0.matches, mem0.read, _OF_MEMORIES),
    Format("chatgpt", "message", chatgpt.matches, chatgpt.read, _OF_CHATS, has_global_ids=True),
    Format("claude", "message", claude.matches, claude.read, _OF_CHATS, has_global_ids=True),
    Format("messages", "message", messages.matches, messages.read, _OF_MESSAGES),
    Format("conversations", "message", conversations.matches, conversations.read, _OF_MESSAGES),
)


@dataclass
class Plan:
    """All the requests that an import will make."""

    batches: Spool
    format: Format = _FORMATS[0]
    size: int = 0
    estimate: Estimate = field(default_factory=Estimate)

    def read(
        self,
        paths: Sequence[str],
        options: ReadOptions,
        owners: Owners,
        given: Sequence[str],
        check: Callable[[Batch], object],
    ) -> None:
        """`given` names the options in use, and `check` may refuse a batch."""
        sources, found = Sources(paths, options.notices), None
        try:
            for entries in sources:
                if not (first := list(islice(entries, _ENTRIES_TO_RECOGNISE))):
                    continue
                self.format = found = _format_of(first, found, given)
                for batch in found.read(owners.chosen(chain(first, entries)), options):
                    check(batch)
                    self.batches.add(replace(batch, place=options.notices.file + batch.place))
                    self.estimate.add(batch)
                    self.size += len(batch.items)
            if found is None:
                raise InvalidInput("it holds nothing to import.")
            owners.check_found()
        except InvalidInput as error:
            raise InvalidInput(f"{sources.name}: {error}\nNothing was imported.") from error


def _format_of(first: Sequence[Entry], earlier: Format | None, given: Sequence[str]) -> Format:
    found = next((f for entry in first for f in _FORMATS if f.matches(entry)), None)
    if found is None:
        raise UnknownFormat
    if earlier not in (None, found):
        raise InvalidInput("its format differs from the file's before it. Import it by itself.")
    if unfit := [option for option in given if option not in found.options]:
        raise InvalidInput(
            f"its format is {found.name}, which takes no {unfit[0]}. Leave that out."
        )
    return found
