"""Extraction by rules: each clause that the user wrote is offered to a list of judgements."""

import re
from collections.abc import Iterator

from twotier.core.extraction.forget_requests import allowed_requests
from twotier.models.chat import Usage
from twotier.models.extraction import (
    Extraction,
    ExtractionRequest,
    Proposals,
    Repeats,
    ShownMessage,
    renumbered,
)
from twotier.text.calendar_words import SEASONS
from twotier.text.questions import subjects

from .answers import as_statement
from .clauses import Clause, clauses, may_be_pasted
from .corrections import reworded
from .draft import Draft
from .english import ADVERB, MOOD, one_of, plain, stems
from .facts import Change, changes, passing_state
from .forgetting import REQUEST, forget_requests, repeats
from .languages import foreign_changes
from .summary import digests, promises, summarise
from .wishes import PERMISSION, wished

# Keeps the time linear, with the draft's own bound on what it compares.
_STATEMENTS_A_MESSAGE = 40
_PERSONAL = re.compile(r"(?i)\b(?:I|me|my|answers?|repl\w+|respon\w+)\b")
_FIRST_PERSON = re.compile(r"(?i)(?:I|we|(?:\w+ of )?(?:my|our)|me and|[\w'-]+ and I)\b")
_TALK = one_of(r"""
    see know agree hope wonder(?:ing)? wish bet think thought understand appreciate suppose mean
    meant forgot remember ask\w* said wait feel(?:ing)? need want_(?:an?|some|to_(?:know|ask|see))
    looking_for testing \w+_an_error have_(?:\w+_){1,2}question have_no_idea gotta in_a_hurry
""")
# About the conversation, the moment or the listener, or only possible.
_PASSING = re.compile(
    rf"(?i)I(?: (?:am|was|have been|did|can|not))* {_TALK}\b|.*\byour?\b"
    rf"|I (?:am|was|have been)(?: (?:{ADVERB}|not|so|doing|a bit|a little))* {MOOD}"
    r"(?:$|(?<! in)(?<! off)(?<! out)(?<! afraid)(?<! good)(?<! back)\b)"
    r"|I(?:'d| would| could| should| might)\b(?! rather| prefer)"
    r"|I(?:'ll| will) (?:check|keep|try|look|let|give|make sure|have to|see|think)"
    r"|my (?:question|bad|mistake|pleasure|apologies|point|god|goodness|\w+$)\b"
)
# Needs the conversation, so it would mean nothing later: "I ran it twice", "I want to give up".
_POINTING = re.compile(
    rf"(?i)\b(?-i:it|that|them)$|\b(?:this|these|those)\b(?! days| (?:{'|'.join(SEASONS)}))"
    r"|^I(?:\S*(?: \w+){1,2}|.* to \w+) (?-i:it|them|him)\b(?! when| (?:\w+ )?to )"
    r"|(?:'ll| will| (?:want|have) to) \w+(?: back| up| out| off| ahead)?(?: on [\d-]+)?$"
)
# Too weak to make a memory alone: "I tried", "I like both".
_LIGHT_VERBS = frozenset(stems("like hate get go try tried make want own lot"))


class OfflineExtractor:
    name = "offline"

    def extract(self, request: ExtractionRequest, timeout_seconds: float) -> Extraction:
        draft, forget = Draft(request), allowed_requests(request, [*forget_requests(request)])
        new = (message for message in request.messages if message.is_new and message.role == "user")
        for message in sorted(new, key=lambda message: message.said_at):
            if message.rewords is not None:
                for change in reworded(message.rewords, message.text, request):
                    draft.change_fact(change, Clause(message.text, message))
                continue
            for asked in (asked for asked in forget if asked.source == message.number):
                for c in (c for c in changes(asked.subject) if c.holds):  # other items stay
                    draft.change_fact(Change(c.key, c.value, False), Clause(asked.quote, message))
            kept = 0
            for clause in _clauses(message, request):
                kept += any(judge(clause, draft) for judge in _JUDGEMENTS)
                if kept == _STATEMENTS_A_MESSAGE:
                    break
        proposals = Proposals(
            reason="Offline rules read the first-person statements.",
            facts=list(draft.facts.values()),
            memories=renumbered(draft.memories) + promises(request),
            summary=summarise(request.summary) if request.summary else None,
            digests=digests(request),
            forget=forget,
            repeats=[Repeats(check=c.number, candidates=list(repeats(c))) for c in request.checks],
        )
        return Extraction(proposals, Usage())


def _clauses(message: ShownMessage, request: ExtractionRequest) -> Iterator[Clause]:
    """Reads it with the two messages before it in its conversation."""
    earlier = request.messages[: request.messages.index(message)]
    before = [other for other in earlier if other.session == message.session][-2:]
    question = before[-1].text if before and before[-1].role == "assistant" else ""
    own = [m.text for m in before if (m.role, m.name) == (message.role, message.name)]
    text = f"{as_statement(message.text, question) or ''}\n{REQUEST.sub('', message.text)}"
    return clauses(text, message, own[-1] if own else "")


def _lasting_wish(clause: Clause, draft: Draft) -> bool:
    is_own = _PERSONAL.search(clause.text) or not may_be_pasted(clause.message.text)
    if clause.is_wish and PERMISSION.match(clause.text):
        wish = wished(clause.text)
        draft.end(Change(wish.key, wish.value, not wish.holds), clause)
    elif clause.is_wish and is_own:
        draft.remember(clause, [], "instruction")
    return clause.is_wish


def _passing_state(clause: Clause, draft: Draft) -> bool:
    claim, is_denied = plain(clause.text)
    state = passing_state(claim)
    if not state or changes(clause.text):
        return False
    if state.holds and not is_denied:
        draft.remember(clause, [], "temporary")
    else:
        draft.end(Change(state.key, ""), clause)
    return True


def _statement(clause: Clause, draft: Draft) -> bool:
    if not clause.is_english:
        draft.remember(clause, foreign_changes(clause.text))
        return True
    claim, _ = plain(clause.text)
    if not _FIRST_PERSON.match(claim) or _PASSING.match(claim):
        return False
    is_vague = _POINTING.search(claim) or set(stems(" ".join(subjects(claim)))) <= _LIGHT_VERBS
    if is_kept := bool(stated := changes(clause.text)) or not is_vague:
        draft.remember(clause, stated)
    return is_kept


# Each acts on the draft if the clause is of its kind, and says whether it was. The first wins.
_JUDGEMENTS = (_lasting_wish, _passing_state, _statement)
