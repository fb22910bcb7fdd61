"""What a query is after, besides its subject. A miss leaves it an ordinary query."""

import re
from dataclasses import dataclass

from twotier.text.common_words import (
    ABOUT_TALK,
    ADVICE,
    COURTESIES,
    PLEASANTRIES,
    POINTERS,
    STOP_WORDS,
    TIME_WORDS,
)
from twotier.text.questions import subjects
from twotier.text.terms import fold, words

_LONGEST_PLEASANTRY_CHARS = 100
_HOW_ARE_YOU = re.compile(
    r"\b(?:how(?:['’]s| is| are) (?:it going|you(?: doing)?|things)|what['’]?s up"
    r"|(?:see|talk to) (?:you|ya)|got it|makes sense|will do|take care|no problem"
    r"|have an? (?:good|nice|great|lovely) \w+)\b[^\w.!]*"
)
_PRAISE = re.compile(
    r"\b(?:(?:that|it|this) (?:work(?:ed|s)|fixed it|did it)|love (?:it|that|this))\b"
)
_CHAT = r"(?:chat|conversation|session|discussion)"
_TALKED = r"(?:talk|discuss|speak|spoke|chat|cover|decid|work)\w*"
_LAST_SESSION = re.compile(
    # "When was the last time I swam?" is about something else.
    rf"(?<!the )\blast time\b|\blast time (?:we|you)\b|\b(?:last|previous|earlier) {_CHAT}\b"
    r"|\b(?:leave|left) off\b|\bwhere (?:were we|we (?:were|stopped)|did we stop)\b"
    rf"|\bwhat (?:did |were )?we (?:were )?(?:last |just )?{_TALKED}"
    r"(?: about| on)?(?: before| earlier)?\W*$"
    r"|ultima vez|derniere fois|letzte[sn] mal|ultima volta|прошлыи раз|上次|前回|지난번"
)
_OVERVIEW = re.compile(
    r"\b(?:summar\w+|recap|overview|timeline|rundown)\b[^.?!:\n]*\b(?:my|our|we|i)\b"
    r"|\b(?:my|our|we|i)\b[^.?!:\n]*\bso far\b|\bcatch me up\b"
    r"|\b(?:what|which|the) order\b[^.?!]*\b(?:i|we)\b"
    rf"|\bwhat (?:else |topics )?have we {_TALKED}|\b(?:our|past|across|all)(?: \w+)? {_CHAT}s\b"
)
_ASSISTANT = re.compile(
    r"\b(?:did you|have you|you(?:['’]ve|['’]d| had| have)?) (?:\w+ly |ever )?"
    r"(?:said|told|gave|given|wrote|written|sent|(?:suggest|recommend|mention|list|offer|show"
    r"|explain|outlin|propos|promis|advis|cit|describ)ed)\b|\bdid you\b"
    r"|\byour (?:\w+ )?(?:suggestion|recommendation|advice|answer|idea|option|plan|list)s?\b"
    r"|\b(?:show|give|send) me (?:the|that|those)\b.*\bagain\b"
)
_PAST = re.compile(r"\b(?:did|was|were|had|ha(?:ve|s) (?:i|we|you)|happened|earlier|so far)\b")
# To miss one of these does harm, and an embedding does not link a wheelchair with a hotel.
_NEEDS = (
    (
        re.compile(
            r"\b(?:eat|cook|bake|food|meal|dinner|lunch|breakfast|brunch|snack|dessert|dish"
            r"|recipe|menu|restaurant|takeaway|picnic)(?:s|es|ing)?\b"
        ),
        "allergic allergy intolerant coeliac celiac gluten lactose diabetic vegan vegetarian "
        "kosher halal pregnant",
    ),
    (
        re.compile(
            r"\b(?:hotel|flight|trip|travel|holiday|vacation|tour|venue|restaurant|museum|concert"
            r"|theatre|theater|taxi|hike|outing|sightseeing)s?\b"
        ),
        "wheelchair crutches disabled mobility blind deaf pregnant",
    ),
)


@dataclass(frozen=True)
class Intent:
    last_session: bool
    """As in "what did we talk about last time?"."""
    overview: bool
    """As in "summarise my project so far"."""
    assistant: bool
    """As in "what did you suggest?"."""
    looks_back: bool
    """As in "what did I eat today?", or "today" alone."""
    points_back: bool
    """As in "what was the second one?": it names nothing, and means something said before."""
    has_subject: bool
    """It names something besides the conversation itself."""
    needs: list[str]
    """The words for lasting needs that bear on it."""


def read_intent(query: str) -> Intent:
    text = fold(query[-500:])
    assistant = bool(_ASSISTANT.search(text))
    points = assistant or not (POINTERS | {"option", "options"}).isdisjoint(words(text))
    return Intent(
        last_session=bool(_LAST_SESSION.search(text)),
        overview=bool(_OVERVIEW.search(text)),
        assistant=assistant,
        looks_back=bool(_PAST.search(text)) or subjects(text) <= TIME_WORDS | ABOUT_TALK,
        points_back=points and subjects(text) <= ADVICE,
        has_subject=bool(subjects(_LAST_SESSION.sub("", text)) - ABOUT_TALK - ADVICE),
        needs=[word for topic, needs in _NEEDS if topic.search(text) for word in needs.split()],
    )


def is_pleasantry(text: str) -> bool:
    """ "Thanks, that helps" is one. "Yes" is not: it answers something."""
    if len(text) > _LONGEST_PLEASANTRY_CHARS:
        return False
    plain = _PRAISE.sub("", _HOW_ARE_YOU.sub("hi ", fold(text)))
    said = set(words(plain))
    polite = said & PLEASANTRIES
    return bool(polite) and said - polite <= STOP_WORDS | COURTESIES and not {*"?？؟"} & {*plain}
