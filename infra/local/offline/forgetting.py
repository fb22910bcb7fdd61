"""Requests to forget, and which texts state a given thing."""

import re
from collections.abc import Iterator
from itertools import takewhile

from twotier.models.extraction import Check, ExtractionRequest, ForgetProposal, ForgottenFact

from .clauses import may_be_pasted, sentences
from .english import NEGATION, RELATIVE, first_person, rewrite, stems
from .facts import KEYS, changes

_KEY = "|".join(sorted(KEYS))
REQUEST = re.compile(
    r"(?im)(?:^|(?<=[.!?] ))(?:(?:please|actually|also|and|oh|ok|now|just|hey|hi|sorry|wait|thanks"
    r"|(?:can|could|would) you|I(?: want| need|['’]d like) you to),? )*(?:(?:forget|delete|erase"
    rf"|remove|don't remember) (?:that (?=I\b|my |we )|(?=my (?:{_KEY})(?:\W*$|\.| from your))"
    r"|(?:what|all|\w+thing) (?:I(?: said|(?:['’]ve)? told you)|you know) about )"
    r"|forget (?:about )?(?=I\b|where I |my (?![^.!?\n]{0,99}, (?!please))))"
    r"(?!I (?:said|asked)|my (?:last|previous|question))"
    r"(?P<subject>(?:(?! please| from your| and (?:I|my|tell|give)\b)"
    r"(?:[^.,;!?\n]|[.,](?=\S))){2,200})"
)
_POLITE = re.compile(r"(?i)\b(?:please|you)\b")
_KEYED = re.compile(r"([\w.-]+): (?!(?:I|My|We|Our)\b)(.+)")
_PERSON = re.compile(r"(?i)\b(?:I|my|me|we|our)\b")
_SUBJECT = re.compile(r"(?!.* (?:is|are|was|has|\w+s (?:in|at)) )(?:My |[a-z]|\S+$)[^.:]*")
_FURTHER = re.compile(r"(?:,| and| but| because| since| named| called) .*")
_NEGATED = re.compile(r"(?i)(?:\bnot?|n't|never)((?: \w+){1,3})")
_PAST = re.compile(r"(?i)\b(?:was|used to|\w+ed in)\b")
_AS_KEYS = [("^where I live", "my location"), ("^where I work", "my employer")]
_MOST = 8  # requests in a message, or claims in a sentence, so that the time stays linear


def forget_requests(request: ExtractionRequest) -> Iterator[ForgetProposal]:
    values = [(key, value) for key in request.facts for value in request.values_of(key)]
    for message in (m for m in request.messages if m.is_new and m.role == "user"):
        said = [sentence for sentence in sentences(message.text) if len(sentence.split()) > 2]
        if may_be_pasted(message.text) or message.text.strip().count("\n") > 1:
            said = [*takewhile(REQUEST.match, said)] or [*filter(_POLITE.search, said[-1:])]
        for found in [*filter(None, map(REQUEST.match, said))][:_MOST]:
            thing = rewrite(found["subject"], _AS_KEYS)
            memories = [m.number for m in request.memories if _states(m.text, thing)]
            facts = [ForgottenFact(key=k, item=v) for k, v in values if _states(f"{k}: {v}", thing)]
            if stems(thing):  # "what I said about that" names nothing
                asked = {"source": message.number, "quote": found[0], "subject": thing}
                yield ForgetProposal(**asked, memories=memories, facts=facts)


def repeats(check: Check) -> Iterator[int]:
    if check.now and _states(check.now[:600], check.text[:600], "user"):  # it is still true
        return
    for candidate in check.candidates:
        is_message = candidate.role in ("user", "assistant", "tool")
        for said in set(re.split(r"[.!?] |\n| • ", candidate.text)):
            is_past = NEGATION.search(said) or _PAST.search(said)
            is_outdated = not check.now or not (is_past or _words(check.now) <= _words(said))
            is_personal = not is_message or _PERSON.search(first_person(said, candidate.role))
            if is_outdated and is_personal and _states(said, check.text[:600], candidate.role):
                yield candidate.number


def _states(text: str, thing: str, role: str = "memory") -> bool:
    """A memory or fact must say just the same. For a message, or a subject, its words will do."""
    text, thing = first_person(text, role), first_person(thing)
    negated = (" ".join(_NEGATED.findall(said)) for said in (text, thing))
    if len({_words(part).isdisjoint(_words(thing)) for part in negated}) > 1:
        return False
    ways = [_words(way) for way in (thing, *_facts(thing))]
    if role in ("memory", "fact") and not _SUBJECT.fullmatch(thing):
        says = _facts(text) + [text] * (bool(_PAST.search(text)) == bool(_PAST.search(thing)))
        if keyed := _KEYED.fullmatch(text):  # one item, or the value alone, as in "health: deaf"
            says += [f"{keyed[1] * (keyed[1] in KEYS)} {item}" for item in keyed[2].split(", ")]
        return any(_words(s) in filter(None, ways) for w in says for s in (w, _FURTHER.sub("", w)))
    relatives = _words(" ".join(re.findall(rf"(?i)\bmy ({RELATIVE})\b", text)))
    if relatives and not _facts(text) and relatives.isdisjoint(_words(thing)):
        return False
    has = _words(" ".join([text, *_facts(text)]))
    return any(words <= has for words in ways if any(map(str.isalpha, "".join(words))))


def _facts(text: str) -> list[str]:
    starts = [found.start() for found in _PERSON.finditer(text)][:_MOST]
    stated = (c for at in starts for c in changes(text[at : at + 200].rstrip(".!?")) if c.holds)
    return [text] if _KEYED.fullmatch(text) else [f"{c.key}: {c.value}" for c in stated]


def _words(text: str) -> set[str]:
    """Dates were added by these rules, and "allergy" is as good as "allergic"."""
    return set(stems(re.sub(r"\d{4}-\S+|(?<=[a-z]{4})(?:ic|ies|y)\b", "", text)))
