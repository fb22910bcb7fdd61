"""Which of the requests to forget that an extractor reports are acted on."""

from collections.abc import Iterator, Sequence

from twotier.core.extraction.own_words import is_in_own_words
from twotier.models.extraction import (
    ExtractionRequest,
    FactProposal,
    ForgetProposal,
    ForgottenFact,
    MemoryProposal,
)
from twotier.text.clean import storable
from twotier.text.secrets import redact

# For one message. An answer that reaches further is more likely misled than right.
MAX_REQUESTS = 5
MAX_NAMED = 20
_MAX_SUBJECT_CHARS = 200


def allowed_requests(
    request: ExtractionRequest, proposed: Sequence[ForgetProposal]
) -> list[ForgetProposal]:
    """Those made in a new message, in the user's own words, and within the caps."""
    allowed = []
    for message in request.messages if request.may_forget else ():
        made = [asked for asked in proposed if asked.source == message.number]
        is_users = message.is_new and message.role == "user" and message.rewords is None
        if is_users and len(made) <= MAX_REQUESTS:
            own = [_narrowed(a, request) for a in made if is_in_own_words(a.quote, message.text)]
            named = sum(len(asked.memories) + len(asked.facts) for asked in own)
            allowed += own if named <= MAX_NAMED else []
    return allowed


def is_forgotten(
    proposal: FactProposal | MemoryProposal,
    forget: Sequence[ForgetProposal],
    request: ExtractionRequest,
) -> bool:
    """A request does not state the thing again, and does not say that it has ended."""
    beside = [asked for asked in forget if asked.source in proposal.sources]
    if isinstance(proposal, MemoryProposal):
        named = {number for asked in beside for number in asked.memories}
        return any(m.text == proposal.text for m in request.memories if m.number in named)
    if not any(fact.key == proposal.key for asked in beside for fact in asked.facts):
        return False
    return {None, *request.values_of(proposal.key)}.issuperset(proposal.items or [proposal.value])


def _narrowed(asked: ForgetProposal, request: ExtractionRequest) -> ForgetProposal:
    subject = " ".join(storable(asked.subject).split()) or storable(asked.quote)
    return asked.model_copy(
        update={
            "subject": redact(subject)[:_MAX_SUBJECT_CHARS],
            "memories": list(dict.fromkeys(asked.memories)),
            "facts": list(dict.fromkeys(_shown(asked.facts, request))),
        }
    )


def _shown(named: Sequence[ForgottenFact], request: ExtractionRequest) -> Iterator[ForgottenFact]:
    """An item that the fact does not have names nothing, least of all the whole fact."""
    spellings = {key.casefold(): key for key in request.facts}
    for fact in named:
        key = fact.key if fact.key in request.facts else spellings.get(fact.key.casefold())
        if key is None:
            continue
        items = {item.casefold(): item for item in request.items.get(key, ())}
        item = fact.item and fact.item.casefold()
        if item in items:
            yield ForgottenFact(key=key, item=items[item])
        elif item in (None, request.facts[key].casefold()):
            yield ForgottenFact(key=key)
