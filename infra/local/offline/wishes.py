"""Lasting wishes about how to be answered, and which of them are on the same subject."""

import re

from .english import LANGUAGE, one_of, stems
from .facts import Change

_VERBS = """
    answer reply respond write speak talk use give show tell keep be include add put provide explain
    format list cite mention suggest recommend ask address refer remind start end avoid make send
"""
_DO = rf"(?!keep in mind|make me\b|be (?:able|a)\b){one_of(_VERBS)}\b"
_ANSWERS = r"(?:answers|replies|responses|explanations|(?:every|each) (?:answer|reply|response))\b"
_FORM = r"(?:emoji|bullet|markdown|list|head(?:ing|er)|table|bold|jargon|slang|dash|exclamation)"
PERMISSION = re.compile(
    rf"(?i)(?:you (?:can|may)|feel free to) {_DO}.* (?:again|now)\b"
    rf"|(?:you (?:don't|no longer) (?:have|need)|no need) to {_DO}"
)
_WHEN = r"when(?:ever)? (?:I ask|you|\w+ing)\b[^,]{0,80}, (?:please )?"
_FROM_NOW = r"(?:from now on|going forward|in (?:the )?future)"
_PLEASE = r"(?:please|(?:can|could) you|I(?: want| need|'d like| would like) you to|you should)"
_WISH = re.compile(
    rf"(?i)(?:^|[,;] (?:so |and |but )?| so | and (?=please|always|{_FROM_NOW}))"
    rf"(?:(?:also|and|ok|oh|actually|remember(?: to)?|{_PLEASE}|(?P<lasting>{_FROM_NOW}))[,:]? )*"
    rf"(?P<wish>(?(lasting)(?:only |don't |do not )?{_DO}|(?!))"
    rf"|(?:always|never|don't ever|do not ever) (?:only )?{_DO}|{_WHEN}(?:always |never )?{_DO}"
    rf"|stop (?:using|answering|replying|adding|suggesting)\b|{_DO}(?=.* {_FROM_NOW})"
    rf"|keep (?:all )?(?:your )?{_ANSWERS}|I prefer (?:[\w,]+ ){{0,3}}{_ANSWERS}"
    rf"|{PERMISSION.pattern[4:]}|(?P<bare>(?:don't|do not) {_DO}|no more)(?: \w+){{0,3}} {_FORM})"
)
# "Don't use tables" is for one answer only, if it comes with a task.
_TASK = re.compile(r"(?im)\?|(?:^|[.!] |please )(?:write|draft|make|give|explain|list|plan|help)\b")
# Someone else's, or a habit: "I swim, and never use a float".
_NOT_A_WISH = re.compile(r"(?i)(?<!\bI )\b(?:said|says|told|tells)\b|\bI\b.*, (?:and|but) never")
_FOR_NOW = re.compile(r"(?i)^(?!.*(?:always|never|now on)).*\b(?:for now|today|this (?:time|once))")
_TAIL = re.compile(rf"(?i)(?:,? (?:please|thanks|instead|{_FROM_NOW}))*[ .!?]*+$")

# Of the wishes that differ only in a word of one of these groups, one can hold.
_CHOICES = {
    "units": "metric|imperial|celsius|fahrenheit",
    "language": f"{LANGUAGE}|british|american",
    "length": "short|brief|concise|long|detailed",
    "tone": "formal|informal|casual",
    "code": "python|java|javascript|typescript|rust|kotlin|ruby",
}
_GENERAL = {*stems(f"{_VERBS} using always never ever don't stop prefer response replies units")}
_GENERAL |= {*stems("measurements may feel free need anymore every point")}


def split_wishes(sentence: str, message: str) -> tuple[str, list[str]]:
    """What comes before the sentence's wishes, and each of them."""
    found = _WISH.search(sentence)
    if not found or _NOT_A_WISH.search(sentence[: found.end()]):
        return sentence, []
    if _FOR_NOW.search(sentence) or (found["bare"] and _TASK.search(message)):
        return sentence[: found.start()], []
    wish = _TAIL.sub("", sentence[found.start("wish") :])
    joint = rf"(?i),? and (?=(?:always |never )?{_DO})"
    is_conditional = re.search(r"(?i)\b(?:when|whenever|if)\b", wish)
    return sentence[: found.start()], [wish] if is_conditional else re.split(joint, wish)


def wished(wish: str) -> Change:
    """Its subject as the key, and the choice that it makes there as the value."""
    subject = re.sub(r"(?:, not| instead of| rather than) .*|no longer", "", wish.lower())
    chosen = []
    for group, words in _CHOICES.items():
        chosen += re.findall(rf"\b(?:{words})\b", subject)
        subject = re.sub(rf"\b(?:{words})(?:er|ly)?\b", f"a{group}", subject)
    is_against = re.search(r"(?i)\b(?:never|don't|do not|stop|avoid|^no|no longer)\b", wish)
    return Change(" ".join(sorted({*stems(subject)} - _GENERAL)), " ".join(chosen), not is_against)
