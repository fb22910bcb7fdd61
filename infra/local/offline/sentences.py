"""Cuts a message into the sentences that are the speaker's own."""

import re
import unicodedata
from collections.abc import Iterator

from twotier.text.secrets import MARK

# A longer run without a full stop is pasted data. The bound also keeps the time linear.
_MAX_SENTENCE_CHARS = 600
OMITTED = "\ufffc"
"""Stands where a secret or someone else's words were."""

_PASTED = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.S | re.M)
_QUOTED = re.compile(
    r"""\"[^"]{0,600}"|“[^“”]*”|«[^«»]*»|「[^「」]*」|(?<!\S)'I\b.{0,300}?'(?!\w)"""
)
_SENTENCE_END = re.compile(
    r"(?<=[.!?…؟।])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Mt|vs)\.)(?<!\b(?:Mrs|e\.g|i\.e)\.) "
    r"|(?<=\b[A-Z]\.) (?=I\b|My\b)|(?<=[。！？])|\n"
)
# Whatever follows one of these is not about the user.
_PRETENCE = re.compile(
    r"(?i)(?:^|[,:] |please |can you |could you |let's )(?:pretend|imagine|suppose|role-?play"
    r"|act as|hypothetically|translate|proofread|rewrite|rephrase|summari[sz]e th|correct this)"
    r"|\b(?:story|poem|scene|game|world) (?:where|in which)\b"
    r"|\blet's (?:say|play)|\b(?:wrote|writes|said|says|reads|e-?mail|message|text|letter):$"
)


def sentences(text: str) -> Iterator[str]:
    """The speaker's own sentences: no code, no quoted speech, nothing after "pretend"."""
    text = unicodedata.normalize("NFC", text).replace("’", "'").replace(MARK, OMITTED)
    text = _PASTED.sub("\n", text)
    text = _QUOTED.sub(_hide_speech, re.sub(r"[^\S\n]+", " ", text))
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        if not 0 < len(sentence) <= _MAX_SENTENCE_CHARS:
            continue
        if pretence := _PRETENCE.search(sentence):
            yield sentence[: pretence.start()]
            return
        yield sentence


def _hide_speech(quoted: re.Match[str]) -> str:
    is_title = quoted[0].count(" ") < 6 and not re.search(
        r"(?i)\b(?:I|my)\b|[.!?。我私]", quoted[0]
    )
    return quoted[0] if is_title else OMITTED
