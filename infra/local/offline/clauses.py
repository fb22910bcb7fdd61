"""Cuts an English sentence into first-person clauses."""

import re
from collections.abc import Iterator

from .dates import OPENING_PHRASE
from .sentences import OMITTED
from .words import (
    ADVERB,
    DIET,
    MOOD,
    NOT_A_NAME,
    PAST_VERB,
    PRESENT_VERB,
    RESTRICTION,
    one_of,
)

_CONDITION = re.compile(r"(?i)(?:what |even )?(?:if|unless|say|assuming|in case)\b")
_REPORTING = re.compile(
    r"(?i)(?<!\bI )\b(?:said|says|wrote|writes|(?:told|tells) me|thinks|claims|was like)\b"
)

_FILLER = one_of(r"""
    hi hello hey hiya good_(?:morning|afternoon|evening) there oh ah well ok okay yes yeah yep yup
    no nope wait sorry thanks thank_you actually also and but so plus anyway btw fyi ps lol haha
    by_the_way just_so_you_know for_context for_the_record honestly personally unfortunately sadly
    luckily since because as_I_said as_you_know as(?=_I) now then update correction guess_what
    (?:big|good|bad)_news please remember note keep_in_mind don't_forget that(?=_(?:I|my|we)\b)
    I_(?:think|guess|mean|told_you|should_mention|forgot_to_(?:say|mention)) turns_out these_days
""")
_FILLERS = re.compile(rf"(?i)^(?:\W*{_FILLER}(?![\w']))*\W*")
_SUBJECT = (
    r"(?:now |then )?(?:I|we|s?he)\b|(?:his|her) name"
    r"|(?:my|our) (?:[\w'-]+ ){1,3}?"
    rf"(?:(?:is|are|has|{PAST_VERB})\b|\w+s (?:in|at|as) )"
)
_PREDICATE = (
    rf"(?:{ADVERB} )?(?:(?:{DIET}|{RESTRICTION})(?=$|[,.]| and)|allergic|based in|living in"
    r"|from (?-i:[A-Z])|working (?:at|as|for)|\d\d(?: years old)?(?=$|[,.]| and))"
)
_VERB = rf"(?:{ADVERB} )?(?:{PRESENT_VERB}|{PAST_VERB}) (?!(?:is|are|and)\b)"
_ASKING = (
    r"(?:what|which|where|how|who|why)(?:'s| \w+ (?:I|you)| is| are| do| should)|any \w+"
    r"|(?:can|could|would|will|do|should) (?:you|I)|please|suggest|recommend|(?:tell|give) me"
)
_BREAK = re.compile(
    rf"(?i)(?:[,;:]| ?[—–]| -)? (?:and|but|so|though|plus) (?={_SUBJECT}|{_ASKING}|it\b|that\b)"
    rf"|(?:[,;:] | ?[—–] ?| - )(?={_SUBJECT}|{_ASKING}|(?:it|that|which|what|how|so|if|thanks)\b)"
    r"| (?=(?:what|where|how) (?:should|can|do) I\b|(?:can|could) you\b)"
    rf"|(?:,? (?:and|but)|,(?! like )) (?={_VERB}|{_PREDICATE})|(?<=\w), (?=an? \w)"
)
_KEPT = rf"\w)\"”%+#{OMITTED}"
_CLOSING = re.compile(
    rf"(?i)(?<=[{_KEPT}])(?:[, ]+(?:please|btw|lol|haha|by the way))?[^{_KEPT}]*+$"
)
_COMPANION = re.compile(r"(?i:my|our) [\w'-]+(?: [\w'-]+)?|[A-Z]\w+")
_OWN_SUBJECT = re.compile(r"(?i)(?:I|we|my|our|s?he|me and|(?:his|her) name)\b|[\w'-]+ and I\b")
_NICKNAME = r"(?!later|soon|maybe|\w+time|crazy|tomorrow|tonight|\w+day)\w+(?:[,.!]| please|$)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b[Ii]m\b", "I'm"),
        (r"\b[Ii]ve\b", "I've"),
        (r"\bi\b(?!\.\w)", "I"),
        (r"\b(do|does|did|ca|is|wo|have)nt\b", r"\1n't"),
        (r"(?i)\b(my \w+)'s (?=an? |(?-i:[A-Z]))", r"\1 is "),
        (r"\bname's ", "name is "),
        (rf"(?i)^({DIET}) here\b", r"I'm \1"),
        (r"(?i)^(?:as|being) (an? [\w -]{3,40}),", r"I'm \1,"),
        (r"^((?i:hi|hello|hey)\W+)(?i:this is|it's) (?=[A-Z])", r"\1I'm "),
        (r"^((?i:hi|hello|hey)\W+)([A-Z][a-z]+) here(?=[,.!]|$)", r"\1I'm \2"),
        (
            rf"(?i)(^|, |but |please |just |you can )call me (?={_NICKNAME})",
            r"\1I go by ",
        ),
    ]
]
_LOWER_CASE_NAME = re.compile(
    rf"^((?i:hi|hello|hey)\W+(?:there\W+)?I(?:'m| am) )(?!{NOT_A_NAME}\b)"
    r"([a-z]+)(?<!ed)(?<!ing)(?<!ous)(?<!ful)(?=[,.!]| and |$)"
)
_LASTING_WISH = re.compile(
    r"(?i)(?:from now on|going forward|in (?:the )?future)\b,? \w+ \w"
    r"|(?:always|never) (?:answer|reply|respond|use|write|suggest|recommend|include|\w+ me) \w"
)
_SMALL_TALK = re.compile(
    rf"(?i)(?:I|we)(?:'m|'re| am| are| was|'ve been)(?: (?:{ADVERB}|not|so|doing|feeling|a bit))*"
    rf" (?:{MOOD}(?<! in)(?<! off)(?<! out)(?<! afraid)(?<! good)(?<! back)\b|{MOOD}$"
    r"|wondering|looking for|asking|testing|getting an? error)"
    rf"|(?:I|we)(?: (?:{ADVERB}|do|don't|didn't|can|can't))* (?:see|know|agree|hope|wonder|wish|bet"
    r"|think|thought|understand|appreciate|suppose|mean|meant|forgot|remember|asked|said|get it"
    r"|wait|(?:need|want) (?:an?|some|help|to (?:know|ask|see))|have \w+ (?:\w+ )?question"
    r"|have no idea|(?:have|got) to go|gotta|feel)\b"
    r"|(?:I|we)(?:'d(?! (?:rather|prefer))| would(?! (?:rather|prefer))| could| should| might)\b"
    r"|I(?:'ll| will| won't) (?:check|keep|try|look|let|make sure|have to|see|think|never)"
    r"|my (?:question|bad|mistake|pleasure|apologies|point|god|goodness)\b|.*\byour?\b"
)


def clauses(sentence: str) -> Iterator[str]:
    """Each statement in a sentence, with its subject put back and any opening phrase last."""
    subject, when = "", ""
    for piece in _pieces(_tidy(sentence)):
        clause = _FILLERS.sub("", piece)
        if _CONDITION.match(clause):
            return
        if opening := OPENING_PHRASE.match(clause):
            when = f" {opening[0][0].lower()}{opening[0][1:]}"
            clause = _FILLERS.sub("", clause[opening.end() :])
        if not clause:
            continue
        is_question = "?" in clause
        clause = _with_subject(_CLOSING.sub("", clause), subject)
        subject = own[0] if (own := re.match(r"(?i)(?:I|we)\b(?:'m| am)?", clause)) else ""
        reporting = _REPORTING.search(clause)
        is_lead_in = reporting is not None and reporting.end() == len(clause)
        if not is_question and not is_lead_in and _is_statement(clause):
            yield clause[0].upper() + clause[1:] + when
        if reporting:
            return
        when = ""


def _tidy(sentence: str) -> str:
    for pattern, replacement in _REWRITES:
        sentence = pattern.sub(replacement, sentence)
    return _LOWER_CASE_NAME.sub(lambda found: found[1] + found[2].title(), sentence)


def _pieces(sentence: str) -> Iterator[str]:
    start = 0
    for gap in _BREAK.finditer(sentence):
        left, right = sentence[start : gap.start()], sentence[gap.end() :]
        bare = _FILLERS.sub("", left)
        is_pair = gap[0] == " and " and right.startswith("I ") and _COMPANION.fullmatch(bare)
        # "I'm Ada, a nurse" says two things; "I have a cat, a dog" goes on with a list.
        is_list = re.match(r"an? ", right) and not re.fullmatch(r"(?i)(?:I'm|.* is) \w+", bare)
        if not is_pair and not is_list:
            yield left
            start = gap.end()
    yield sentence[start:]


def _with_subject(clause: str, previous: str) -> str:
    if _OWN_SUBJECT.match(clause):
        return clause
    lowered = clause[:1].lower() + clause[1:]
    if re.match(rf"(?i){_PREDICATE}|an? " if previous else "(?i)allergic to |based in ", clause):
        return f"I'm {lowered}"
    if previous and re.match(rf"(?i){_VERB}", clause):
        return f"{'We' if previous.lower() == 'we' else 'I'} {lowered}"
    is_diary = re.match(rf"(?i)(?:{ADVERB} )?(?!was|left|made|used){PAST_VERB} ", clause)
    return f"I {lowered}" if is_diary else clause


def _is_statement(clause: str) -> bool:
    if OMITTED in clause:
        return False
    if _LASTING_WISH.match(clause):
        return True
    return bool(_OWN_SUBJECT.match(clause)) and not _SMALL_TALK.match(clause)
