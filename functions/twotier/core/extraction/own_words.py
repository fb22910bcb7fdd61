"""Tells what a user says from what they paste or quote, as far as the form of a message shows."""

import re

_GAP = "\ufffc"

_MARKED_OFF = re.compile(
    r"(?P<fence>```|~~~|\"\"\").*?(?:(?P=fence)|\Z)"
    r"|^ *(?:-{3,}|={3,})[^\n]*\n.*?(?:^ *(?:-{3,}|={3,})[^\n]*|\Z)"
    r"|<!--.*?(?:-->|\Z)|^ *>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_DOCUMENT = "page|site|article|post|e-?mail|letter|message|document|file|text|review|output|prompt"
# Unless it is marked off, what such words introduce runs to the end of the message.
_INTRODUCED = re.compile(
    r"(?:(?:^|[.!?,] |please |you )(?:summari[sz]e|translate|proofread|rewrite)\b[^.:\n]{0,60}:"
    rf"|\b(?:(?:this|the following|here(?:'s| is) \w+) (?:\w+ )?(?:{_DOCUMENT})"
    r"|(?:found|copied|pasted|got|received) this)\b[^.?:\n]{0,60}(?::|[.?]? *\n)"
    r"|(?<!\bI )\b(?:says|said|wrote|reads):)"
    rf"(?!\s*[{_GAP}\"“«「]).*",
    re.IGNORECASE | re.DOTALL | re.MULTILINE,
)
_QUOTED = re.compile(
    r"\"[^\"]*\"|“[^“”]*”|„[^„“”]*[“”]|«[^«»]*»|「[^「」]*」|`[^`\n]*`"
    r"|(?<!\S)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w))*['’]"
)
_PROOF_WORDS = 30


def is_in_own_words(quote: str, message: str) -> bool:
    """Whether the message has these words, and they begin outside all that it pastes or quotes.

    They may go on into a quotation, as in: always end with "cheers".
    """
    words = re.findall(r"\w+", quote.casefold())[:_PROOF_WORDS]
    own = _INTRODUCED.sub(_GAP, _without_markup(_MARKED_OFF.sub(_GAP, message))).casefold()
    unquoted = _QUOTED.sub(lambda found: _GAP * len(found[0]), own)
    places = re.finditer(rf"[^\w{_GAP}]*".join(words), own) if words else ()
    return any(unquoted[place.start()] != _GAP for place in places)


def _without_markup(text: str) -> str:
    """Leaves out all from the first tag to the last closing one."""
    opening, closings = re.search(r"<[A-Za-z]", text), list(re.finditer(r"</[\w-]+>", text))
    if not opening or not closings or closings[-1].start() < opening.start():
        return text
    return text[: opening.start()] + _GAP + text[closings[-1].end() :]
