"""What a message means only next to the one before it: "yes", "Lisbon", "she is three"."""

import re

from .sentences import sentences
from .words import JOB, NOT_A_NAME, PERSON, PET

_YES = re.compile(r"(?i)(?:yes|yeah|yep|yup|correct|that's right|I (?:am|do|have))(?=[,.!]|$| I\b)")
_NO = re.compile(r"(?i)(?:no|nope|nah|(not any ?more|no longer))(?=[,.!]|$| I\b)")
_POLAR = re.compile(r"(?i)(?:^|[,:] |^(?:and|so) )(are|do|have) you ([^?,]{2,80})\?$")
# Offers and check-ins, whose answer says nothing lasting.
_OFFER = re.compile(
    r"(?i)(?:want|need|mean|mind|think|know|see|agree|understand|sure|ready|still there|looking)\b"
    r"|.*\b(?:or|me|questions?|anything|else|this|that|these|it)\b"
)
_OPEN = [
    (re.compile(rf"(?i)\b(?:{question})[^?,]{{0,20}}\?$"), statement)
    for question, statement in [
        ("what(?:'s| is) your name|what (?:should|can|do) I call you", "My name is {}"),
        ("(?:where|(?:what|which) \\w+) (?:do you live|are you (?:based|located))", "I live in {}"),
        ("where are you from", "I'm from {}"),
        ("where do you work|who do you work for", "I work at {}"),
        ("how old are you", "I'm {} years old"),
        ("what are you allergic to|any (?:food )?allergies", "I'm allergic to {}"),
        ("what(?:'s| is) your (?:job|occupation)|what do you do for (?:a living|work)", "I'm a {}"),
    ]
]
_FAVOURITE = re.compile(r"(?i)\bwhat(?:'s| is) your (favou?rite [\w ]{2,30})\?$")
_NON_ANSWER = re.compile(
    rf"(?i)(?:{NOT_A_NAME}|I|we|my|yes|yeah|no|nope|none|nothing|nowhere|why|what|guess|skip|pass"
    r"|never|rather|idk|hi|hello|thanks|hmm+|lol|maybe)\b"
)
_SOMEONE = re.compile(
    rf"(?i)\b(?:my|our|(?:have|adopted|got) an?) (?:[\w-]+ )??({PERSON}|{PET})\b(?!'s (?!name))"
)


def as_statement(reply: str, question: str) -> str | None:
    """The sentence that a short reply to the assistant's closing question stands for."""
    asked = [sentence for sentence in sentences(question) if sentence.endswith("?")]
    if len(asked) != 1:
        return None
    polar = _POLAR.search(asked[0])
    if polar and (statement := _polar(reply.strip(), polar[1].lower(), polar[2])):
        return statement
    answer = re.sub(r"(?i)^(?:yes, |in |at |from |an? |it's |just )+", "", reply.strip()[:80])
    answer = answer.rstrip(".!")
    if not re.fullmatch(r"[\w'-]+(?:,? [\w'-]+){0,3}", answer):
        return None
    if favourite := _FAVOURITE.search(asked[0]):
        return (
            None if re.match(r"(?i)(?:I|not?|why)\b", answer) else f"My {favourite[1]} is {answer}"
        )
    if _NON_ANSWER.match(answer) and not re.fullmatch(JOB, answer.lower()):
        return None
    return next((form.format(answer) for rule, form in _OPEN if rule.search(asked[0])), None)


def _polar(reply: str, verb: str, rest: str) -> str | None:
    if _OFFER.match(rest):
        return None
    rest = re.sub(r"\byour\b", "my", re.sub(r"^still ", "", rest))
    if _YES.match(reply):
        if " any " in f" {rest} ":
            return None  # "Do you have any pets?" "Yes" does not say which.
        return {"are": "I'm", "do": "I", "have": "I have"}[verb] + f" {rest}"
    if denial := _NO.match(reply):
        opening = {"are": "I'm not", "do": "I don't", "have": "I haven't"}[verb]
        return f"{opening} {rest}" + (" anymore" if denial[1] else "")
    return None


def who_is_meant(text: str) -> str | None:
    """The one relative or pet in the text, as "My cat", for a "he" or "she" that follows."""
    found = {kind.lower() for kind in _SOMEONE.findall(text)}
    return f"My {found.pop()}" if len(found) == 1 else None


def without_pronoun(clause: str, meant: str | None) -> str | None:
    """None for a clause about a "he" or "she" who cannot be named."""
    pronoun = re.match(r"(?i)(?:s?he\b('s(?= (?:been|got)\b))?('s)?|(his|her)\b)", clause)
    if pronoun is None:
        return clause
    verb = " has" if pronoun[1] else " is" if pronoun[2] else "'s" if pronoun[3] else ""
    return meant and meant + verb + clause[pronoun.end() :]
