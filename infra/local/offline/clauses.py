"""Cuts a message into the speaker's own clauses, each of which can be read alone."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from twotier.models.extraction import ShownMessage
from twotier.text.secrets import MARK

from .dates import RELATIVE_TIME, with_dates
from .english import ADVERB, NOT_A_NAME, PAST_VERB, PET, RELATIVE, one_of, rewrite
from .facts import LINK, changes
from .languages import foreign_clauses
from .wishes import split_wishes

OMITTED = "\ufffc"
"""Stands where a secret or someone else's words were."""
# A longer run without a full stop is pasted data. The bound also keeps the time linear.
_MAX_SENTENCE_CHARS = 600
_TYPED_CHARS = 400

_PASTED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.S | re.M)
_QUOTED = re.compile(
    r"""\"[^"]{0,600}"|“[^“”]*”|«[^«»]*»|「[^「」]*」|(?<!\S)'I\b.{0,300}?'(?!\w)"""
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?…؟।])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Mt|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.) "
    r"|(?<=\b[A-Z]\.) (?=I\b|My\b)|(?<=[。！？])|\n"
)
# Whatever follows is make-believe, or a text to work on.
_PRETENCE = re.compile(
    r"(?i)(?:^|[,:] |please |can you |could you |let's )(?:pretend|imagine|suppose|role-?play"
    r"|act as|hypothetically|translate|proofread|rewrite|rephrase|summari[sz]e th)"
    r"|\b(?:story|poem|scene|game|world) (?:where|in which)\b|\blet's (?:say|play)"
    r"|\b(?:(?<!member )(?<!note )this|following|wrote|sa(?:id|ys)|e-?mail|message|text|sentence):"
)
_ASKS_OPINION = re.compile(r"(?i)\b(?:is|are|who \w+|think \w+|agree with) th(?:is|at|ese)\b.*[?:]")
_SPELLINGS = [
    (r"\bi'?(m|ve)\b", r"I'\1"),
    (r"\bi\b(?!\.\w)", "I"),
    (r"\b(do|does|did|ca|is|wo|have)nt\b", r"\1n't"),
    (r"\b(my \w+|s?he)'s (?=been |got )", r"\1 has "),
    (r"\b(s?he|name)'s |\b(my \w+)'s (?=an? |(?-i:[A-Z]))", r"\1\2 is "),
    (r"\b(?:(?:you can|just|everyone|people|friends) )?calls? me (?=(?-i:[A-Z]))", "I go by "),
    (r"^(?:as|being) (an? [\w -]{3,40}),", r"I'm \1,"),
]
_GREETED_NAME = re.compile(
    rf"(?i)^((?:hi|hello|hey)\W+(?:there\W+)?)(?:I'm|I am|this is) (?!{NOT_A_NAME}\b)"
    r"([a-z]+)(?<!ed)(?<!ing)(?<!ous)(?<!ful)(?=[,.!]| and |$)"
)
_FILLER = one_of(r"""
    hi hello hey hiya good_(?:morning|afternoon|evening) there oh ah well ok okay yes yeah yep yup
    no nope wait sorry thanks thank_you actually also and but so plus anyway btw fyi ps lol haha
    by_the_way just_so_you_know for_context for_the_record honestly personally unfortunately sadly
    luckily since because (?:as|like)_I_said as_you_know as(?=_I) now then these_days turns_out
    from_now_on please remember note keep_in_mind don't_forget that(?=_(?:I|my|we)\b)
    I_(?:think|guess|mean|told_you|should_mention|forgot_to_(?:say|mention))
""")
_FILLERS = re.compile(rf"(?i)^(?:\W*{_FILLER}(?![\w']))*[^\w{OMITTED}]*")
_CLOSING = re.compile(rf"(?i)(?:[, ]+(?:please|btw|lol|haha|by the way))?[^\w)\"”%+#{OMITTED}]*+$")
_JOINT = re.compile(
    r"(?i)((?:[,;:]| ?[—–]| -)? (?:and|but|so|though|plus) |[,;:] | ?[—–] ?| - "
    r"| (?=(?:what|where|how) (?:should|can|do) I\b|(?:can|could) you\b))"
)
_PRESENT = "am|have|live|work|love|like|enjoy|hate|prefer|own|speak|study|teach|play|drive|use|eat"
_VERB = rf"(?:{ADVERB} )?(?:{_PRESENT}|drink|don't|can't|never|always|usually|{PAST_VERB}) "
# "Been learning Greek", "Just moved to Bonn". A bare "Failed to connect" is not the speaker's.
_DIARY = re.compile(rf"(?i)(?:(?P<been>been \w+ing)|{ADVERB} {PAST_VERB}|moved|bought|went) ")
_NEW_CLAUSE = re.compile(
    r"(?i)(?:I|we|s?he|it|that|which|what|where|how|who|why|if|any|thanks|suggest|recommend"
    r"|(?:can|could|would|will|do|should) (?:you|I)|(?:tell|give) me|(?:his|her) name"
    rf"|(?:my|our) (?:[\w'-]+ ){{1,3}}?(?:is|are|has|{PAST_VERB}|\w+s (?:in|at|as)))\b"
)
_OPENING = re.compile(
    rf"(?i)^(?:{RELATIVE_TIME}|(?:in|on|at|after|before|during|every|most|when I was)"
    rf"(?: [\w'-]+){{0,3}}? (?!(?:of|about|{LINK})\b)[\w'-]+)(?=$| (?:I|we|my)\b)"
)
_ONE_OF_TWO = re.compile(r"(?i:my|our)( \S+){1,2}|[A-Z]\w+")
_CONDITION = re.compile(r"(?i)(?:what |even )?(?:if|unless|say|assuming|in case)\b")
_REPORTING = re.compile(r"(?i)(?<!\bI )\b(?:said|says|wrote|(?:told|tells) me|thinks|claims)\b")
_SOMEONE = re.compile(rf"(?i)\b(?:my|our|an?) (?:[\w-]+ )??({RELATIVE}|{PET})\b(?!'s (?!name))")


@dataclass(frozen=True)
class Clause:
    """With its subject put back and its dates absolute. Never a question or a condition."""

    text: str
    message: ShownMessage
    is_english: bool = True
    is_wish: bool = False


def sentences(text: str) -> Iterator[str]:
    """The speaker's own sentences: no code, no quoted speech, nothing after "pretend"."""
    text = unicodedata.normalize("NFC", text).replace("’", "'").replace(MARK, OMITTED)
    text = _QUOTED.sub(_hide_speech, re.sub(r"[^\S\n]+", " ", _PASTED.sub("\n", text)))
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        if not 0 < len(sentence) <= _MAX_SENTENCE_CHARS:
            continue
        if pretence := _PRETENCE.search(sentence):
            yield sentence[: pretence.start()]
            return
        yield sentence


def may_be_pasted(text: str) -> bool:
    """A command in a long message, or beside "Is this true?", may be someone else's."""
    return len(text) > _TYPED_CHARS or _ASKS_OPINION.search(text) is not None


def _hide_speech(quoted: re.Match[str]) -> str:
    is_speech = quoted[0].count(" ") > 5 or re.search(r"(?i)\b(?:I|my)\b|[.!?。我私]", quoted[0])
    return OMITTED if is_speech else quoted[0]


def clauses(text: str, message: ShownMessage, said_before: str) -> Iterator[Clause]:
    """`said_before` is the speaker's last message, where a "he" or "she" may be named."""
    today = message.said_at.date()
    mentioned = _SOMEONE.findall(said_before)
    for sentence, wishes in (split_wishes(whole, text) for whole in sentences(text)):
        mentioned = _SOMEONE.findall(sentence) or mentioned
        meant = f"My {mentioned[0].lower()}" if len({*map(str.lower, mentioned)}) == 1 else None
        pronouns = [(r"^s?he\b", meant), (r"^(?:his|her)\b", f"{meant}'s")] if meant else []
        foreign = list(foreign_clauses(sentence, today))
        english = (with_dates(rewrite(c, pronouns), today) for c in _english_clauses(sentence))
        for said in (*(foreign or english), *filter(None, wishes)):
            if OMITTED not in said:
                yield Clause(said[0].upper() + said[1:], message, not foreign, said in wishes)


def _english_clauses(sentence: str) -> Iterator[str]:
    sentence = rewrite(sentence, _SPELLINGS)
    sentence = _GREETED_NAME.sub(lambda found: f"{found[1]}I'm {found[2].title()}", sentence)
    when = ""
    for piece in _split(sentence):
        if opening := _OPENING.match(piece):
            when = f" {opening[0][0].lower()}{opening[0][1:]}"
            piece = piece[opening.end() :].strip()
        reporting = _REPORTING.search(piece)
        if _CONDITION.match(piece) or (reporting and reporting.end() == len(piece)):
            return
        if clause := _CLOSING.sub("", piece):
            if "?" not in piece:
                yield clause + when
            when = ""
        if reporting:
            return


def _split(sentence: str) -> list[str]:
    """Cuts at each comma or conjunction, unless what follows only continues what came before."""
    first, *rest = _JOINT.split(_FILLERS.sub("", sentence))
    found = [_alone(first, "") or first]
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        bare = _FILLERS.sub("", piece)
        is_pair = joint == " and " and _ONE_OF_TWO.fullmatch(_OPENING.sub("", found[-1], 1).strip())
        if not is_pair and (whole := _alone(bare, found[-1])):
            found.append(whole)
        elif bare or "?" in piece:
            found[-1] += joint + piece if found[-1] else bare
    return found


def _alone(piece: str, previous: str) -> str | None:
    """The piece as a whole clause, with the words that it leaves out, if it can be one."""
    if _NEW_CLAUSE.match(piece) or _OPENING.match(piece):
        return piece
    subject = re.match(r"(?i)(?:I|we)\b", previous)
    lowered = piece[:1].lower() + piece[1:]
    if subject and re.match(rf"{_VERB}(?!(?:is|are|and)\b)", piece):
        return f"{subject[0]} {piece}"
    if not previous and (diary := _DIARY.match(piece)):
        return f"I've {lowered}" if diary["been"] else f"I {lowered}"
    is_about_me = subject or re.match("(?i)my name", previous) or lowered.startswith("allergic")
    if is_about_me and _keys(f"I'm {piece}") - {"name"}:
        return f"I'm {lowered}"
    # Each item of a list gets a clause of its own, so that one can end while the others stay.
    listing = re.match(r"(?i).* allergic to |(?:I|we)(?:'ve got| have| own) ", previous)
    if listing and _keys(previous) and _keys(listing[0] + piece) and not piece.startswith("to "):
        return listing[0] + piece
    return None


def _keys(piece: str) -> set[str]:
    return {change.key for change in changes(_CLOSING.sub("", piece))}
