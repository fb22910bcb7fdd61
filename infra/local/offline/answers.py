"""Reads a short reply, such as "yes" or "Lisbon", together with the question that it answers."""

import re

from .clauses import sentences
from .english import NOT_A_NAME

_YES = re.compile(r"(?i)(?:yes|yeah|yep|yup|correct|that's right|I (?:am|do|have))(?=[,.!]|$| I\b)")
_NO = re.compile(r"(?i)(?:no|nope|nah|(not any ?more|no longer))(?=[,.!]|$| I\b)")
_YES_OR_NO = re.compile(r"(?i)(?:^|[,:] |^(?:and|so) )(are|do|have) you (?:still )?([^?,]+)\?$")
_SUBJECTS = {"are": ("I'm", "I'm not"), "do": ("I", "I don't"), "have": ("I have", "I haven't")}
# Offers and check-ins, whose answer says nothing lasting.
_OFFER = re.compile(
    r"(?i)(?:want|need|mean|mind|think|know|see|agree|understand|sure|ready|there|looking)\b"
    r"|.*\b(?:or|me|questions?|anything|else|this|that|these|it)\b"
)
# Each question, and how its answer would begin as a whole sentence.
_OPEN = {
    "what (?:should|can|do) I call you": "My name is",
    r"(?:where|(?:what|which) \w+) (?:do you live|are you (?:based|located))": "I live in",
    "where are you from": "I'm from",
    "where do you work|who do you work for": "I work at",
    "how old are you": "I'm",
    "what are you allergic to|any (?:food )?allergies": "I'm allergic to",
    "what(?:'s| is) your (?:job|occupation)|what do you do for (?:a living|work)": "I'm a",
    r"what(?:'s| is) your (name|favou?rite [\w ]+)": r"My \1 is",
}
_LEAD_IN = re.compile(r"(?i)^(?:(?:yes|yeah|yep|oh|in|at|from|an?|it's|just|probably),? )+")
_NON_ANSWER = re.compile(
    rf"(?i)(?:{NOT_A_NAME}|I|we|my|yes|yeah|no|nope|none|nothing|nowhere|why|what|guess|skip|pass"
    r"|never|rather|idk|hi|hello|thanks|hmm+|lol|maybe)\b"
)


def as_statement(reply: str, question: str) -> str | None:
    """The sentence that the reply stands for, if the assistant asked exactly one question."""
    asked = [sentence for sentence in sentences(question) if sentence.endswith("?")]
    if len(asked) != 1:
        return None
    question, reply = asked[0], reply.strip()
    if not (closed := _YES_OR_NO.search(question)) or _OFFER.match(closed[2]):
        return _filled_in(reply, question)
    yes, no = _SUBJECTS.get(closed[1].lower(), _SUBJECTS["do"])
    claim = re.sub(r"\byour\b", "my", closed[2])
    if denial := _NO.match(reply):
        return f"{no} {claim}" + (" anymore" if denial[1] else "")
    # "Do you have any pets?" "Yes" does not say which.
    return f"{yes} {claim}" if _YES.match(reply) and "any" not in claim.split() else None


def _filled_in(reply: str, question: str) -> str | None:
    answer = _LEAD_IN.sub("", reply[:80]).rstrip(".!")
    if not re.fullmatch(r"[\w'-]+(?:,? [\w'-]+){0,3}", answer) or _NON_ANSWER.match(answer):
        return None
    for pattern, beginning in _OPEN.items():
        if found := re.search(rf"(?i)\b(?:{pattern})[^?,]{{0,20}}\?$", question):
            return f"{found.expand(beginning)} {answer}"
    return None
