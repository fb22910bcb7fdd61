"""Finds card numbers, keys and passwords, so that they are not embedded, extracted or recalled.

Every pattern either has bounded repeats or cannot start inside a run that it has already
scanned. That keeps the time linear on any text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain

MARK = "[redacted]"

Span = tuple[int, int]

# Matched inside a lookahead, so that a number just before a card cannot hide it.
_CARD = re.compile(
    r"(?<![0-9A-Za-z+_])(?<![0-9][.,])(?=([2-6](?:\d{12,18}"
    r"|\d{3}[\s.-]{1,3}\d{6}[\s.-]{1,3}\d{4,5}"
    r"|\d{3}(?:[\s.-]{1,3}\d{4}){2}[\s.-]{1,3}\d{3,4}))(?!\d)([\s-]\d{3}(?!\d))?)"
)
# One long number in ten passes the Luhn check by chance.
_NOT_A_CARD = re.compile(
    r"(?i)\b(?:order|tracking|invoice|ticket|booking|serial|imei|isbn|phone)"
    r"(?:\W{1,3}(?:id|number|no|code|is|was)){0,3}\W{0,3}$"
)

_KEY = re.compile(
    r"""(?x)
    -----BEGIN[A-Z0-9 ]{0,40}PRIVATE\ KEY[A-Z ]{0,10}-----
      (?s:.*?)(?:-----END[A-Z0-9 ]{0,60}-----|\Z)
    | (?<![A-Za-z0-9_-]) (?:
        (?:sk|gsk|xai|pplx|hf|npm|pypi|glpat|whsec|napi|shpat|dop_v1|rk_live|gh[pousr]|github_pat)
            [-_](?=[a-z_-]{0,40}[A-Z0-9])[A-Za-z0-9_-]{16,}
      | npg_[A-Za-z0-9]{10,}
      | (?:xox[a-z]|xapp)-[A-Za-z0-9-]{10,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | (?:AIza|ya29\.|GOCSPX-)[A-Za-z0-9_-]{20,}
      | SG\.[A-Za-z0-9_-]{16,}+\.[A-Za-z0-9_-]{16,}
      | eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*
      | \d{8,10}:AA[A-Za-z0-9_-]{30,}
    )"""
)
# From here to _STATED, patterns read lowercase text, which is three times as fast as ignoring case.
# These are kept apart because a search skips ahead to the letters that its pattern starts with.
_CREDENTIALS = [
    re.compile(r"://([^\s/:@]{0,128}+:(?!\d{1,5}[?#])[^\s/]{1,256})@"),
    re.compile(r"[?&](?:key|sig|signature|x-amz-signature|auth)=([^\s&#]{12,})"),
    re.compile(r"hooks\.slack\.com/services/(\S+)"),
    re.compile(
        r"(?:bearer(?<!\wbearer)|authorization\W{1,4}basic) "
        r"(?=[a-z]{0,40}[0-9=])([a-z0-9._~+/=-]{12,})"
    ),
]
_LABEL_AFTER = re.compile(r" is (?:my|our|the) (?:\w{1,20} )?(?:password|pin)\b")
_VALUE_BEFORE = re.compile(r"(?<!\S)(?=\S*\d)\S{4,64}\Z")

_PASSWORD = (
    "pass[ _-]?(?:word|phrase|code)|passwd|pwd|(?:seed|recovery) phrase|contraseña|contrasena"
    "|mot de passe|passwort|kennwort|senha|palavra-passe|wachtwoord|lösenord|hasło|şifrem?"
    "|пароль|密码|密碼|パスワード|비밀번호|पासवर्ड|كلمة (?:المرور|السر)"
)
_PIN = (
    "(?<![a-z])(?:pin|cvv|cvc|otp|пин)(?:[ -]?(?:code|number|код))?|geheimzahl|暗証番号"
    "|(?:security|verification|access|door|alarm|gate|2fa) code|code secret"
)
_TOKEN = (
    "(?:api|access|secret|private|licen[cs]e|account)[ _-]?key|token|secret"
    "|(?<![a-z])(?:key|clave)|cl[eé] api|schlüssel"
)
_STATED = re.compile(
    rf"(?:(?P<password>{_PASSWORD})|(?P<pin>{_PIN})|{_TOKEN})(?![a-z_])"
    r"""(?:["'*`](?!s )){0,2}"""
    # "for my bank"
    r"(?:(?: (?:for|to|on|of|at|i|d[aeiou]|del|della|per|para|pour|für|von|zum|от|для)"
    r"(?: [^\s:=,;!?]{1,30}){1,4}?)??"
    r"(?P<link>\s{0,3}(?:={1,3}|[:：是为為は는]|\s[-–—]\s)"
    r"|(?:['’]s| (?:is|was|will be|to|es|era|est"
    r"|c['’]est|ist|lautet|è|é|är|jest|это|هي))(?: now| still| just)?(?: ?:|(?= ))))?"
    r"\s{0,3}"
)
_VALUE = re.compile(
    r"""["'`“‘«「](?P<quoted>[^\n"'`”’»」]{1,200})["'`”’»」]"""
    r"|(?P<digits>\d(?:[ -]?\d){2,11})(?![^\s.,;!?)])"
    r"|(?P<word>[!-~]{1,512}+(?![^\W\u3000-\ud7ff])|[^\s。，、]{1,64})"
)
# Code that fetches a password, as in `password = form["password"]`.
_EXPRESSION = re.compile(
    r"[A-Za-z_][A-Za-z_.]*[(\[]"
    r"""(?:\)|[A-Za-z_.]+[(),\]=]|["'](?:[A-Z_]+|(?:\w+[_ ])?[Pp]assword)["'])"""
)
_ESCAPE = re.compile(r'\\{1,7}["nrt]')
_MORE_WORDS = re.compile(r"(?: (?!(?:and|but|so|if|because)\b)[^\W\d]{1,30}\b){0,24}")
# What people say about a password, as opposed to the password.
_DESCRIPTION = re.compile(
    r"(?i)(?:(?-i:[a-z]+(?:ed|(?:ing|ly)(?= \w)))|missing|working|failing|click|enter|see"
    r"|an?|the|my|your|our|his|her|their|its?|this|that|not?|never|too"
    r"|very|so|quite|pretty|also|always|being|in|on|at|for|with|about|less|more|some\w*|what|how"
    r"|wrong|(?:in)?(?:correct|valid|secure)(?! \w+ \w+)|weak(?:er)?|strong(?:er)?|short"
    r"|long(?:er)?|safe|bad|good|fine|ok|old|new|easy|hard|simple|empty|blank|lost|gone|stolen"
    r"|forgotten|same|different|broken|hidden|written|sent|set|reset|case|optional|important|none|null"
    r"|str|string|log|sign|get|be|make|keep|access|open|use|protect|unlock|i|you|please"
    r"|muy|demasiado|incorrect[aeo]|débil|segura|la|el|le|un[ae]?|trop|très|pas|faux|zu|sehr|nicht"
    r"|falsch|abgelaufen|sicher|troppo|molto|non|sbagliata|scaduta|muito|fraca|errada|не|это"
    r"|[什多忘何].*)\b"
)

_SECRET_KEY = re.compile(
    rf"(?i)(?:^|_)(?:{_PASSWORD.replace('[ _-]', '_').replace(' ', '_')}|pin|cvv|cvc|otp|token"
    r"|secret|credential|(?:api|access|secret|private|ssh|licen[cs]e)_?key"
    r"|(?:credit|debit)_?card|card_?(?:number|no)|(?:security|access|recovery|door)_code)"
    r"s?(?:_(?:code|number|value|\d+|for_.*))?$"
)


def redact(text: str) -> str:
    """The text with each secret replaced by the mark."""
    return redacted_slice(text, (0, len(text)), find_secrets(text))


def redacted_slice(text: str, span: Span, secrets: Sequence[Span]) -> str:
    """Given the whole text's secrets, so that one which the slice cuts through is gone too."""
    pieces, (kept_from, stop) = [], span
    for start, end in secrets:
        if start < stop and end > kept_from:
            pieces += [text[kept_from:start], MARK]
            kept_from = end
    return "".join([*pieces, text[kept_from:stop]])


def find_secrets(text: str) -> list[Span]:
    """In order, and none overlapping another."""
    merged: list[Span] = []
    for start, end in sorted(chain(_secrets(text), _escaped_secrets(text))):
        if merged and start < merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged


def holds_secret(text: str) -> bool:
    """True also for text that only tells where a secret was."""
    return MARK in text.lower() or bool(find_secrets(text))


def is_secret_key(key: str) -> bool:
    """Whether a fact under this key would be a secret: `wifi_password`, not `password_manager`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\s.:-]+", "_", key.strip())
    return _SECRET_KEY.search(words) is not None


def _secrets(text: str) -> Iterator[Span]:
    yield from _cards(text)
    yield from (key.span() for key in _KEY.finditer(text))
    lower = text.replace("İ", "i").lower()  # the one letter whose lowercase is longer
    for pattern in _CREDENTIALS:
        yield from (found.span(1) for found in pattern.finditer(lower))
    for label in _LABEL_AFTER.finditer(lower):
        if value := _VALUE_BEFORE.search(text, max(0, label.start() - 64), label.start()):
            yield value.span()
    for label in _STATED.finditer(lower):
        if span := _stated_value(text, label):
            yield span


def _escaped_secrets(text: str) -> Iterator[Span]:
    """Those that JSON's backslashes hide, as when a tool's result holds a file or more JSON."""
    if escapes := list(_ESCAPE.finditer(text)):
        plain = _ESCAPE.sub(lambda escape: '"' if escape[0][-1] == '"' else "\n", text)
        # How many characters the first n escapes lost, and where each of them is in `plain`.
        lost = list(accumulate((len(escape[0]) - 1 for escape in escapes), initial=0))
        places = [escape.start() - lost[n] for n, escape in enumerate(escapes)]
        for start, end in _secrets(plain):
            yield start + lost[bisect_left(places, start)], end + lost[bisect_left(places, end)]


def _cards(text: str) -> Iterator[Span]:
    for card in _CARD.finditer(text):
        start = card.start()
        # Three more digits may be part of the number, or its security code.
        end = max(card.end(1), card.end(2))
        is_valid = _passes_luhn(card[1]) or _passes_luhn(text[start:end])
        if is_valid and not _NOT_A_CARD.search(text[max(0, start - 40) : start]):
            yield start, end


def _passes_luhn(number: str) -> bool:
    digits = [int(char) for char in reversed(number) if char.isdecimal()]
    doubled = (sum(divmod(2 * digit, 10)) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def _stated_value(text: str, label: re.Match[str]) -> Span | None:
    """The secret after a label such as "my password is", unless the words only describe it."""
    value = _VALUE.match(text, label.end())
    if value is None or text.startswith(MARK, label.end()):
        return None
    kind = value.lastgroup or 0
    start, word = value.start(kind), value[kind].rstrip(".,;)" if kind == "word" else "")
    span = (start, start + len(word))
    has_digit = re.search(r"\d", word) is not None
    if label["pin"]:
        return span if re.match(r"\d(?:[ -]?\d){2}", word) else None
    if not label["password"]:
        runs = re.findall(r"[A-Za-z0-9]{8,}", word)
        is_random = len(word) >= 12 and any(not run.isalpha() and not run.isdigit() for run in runs)
        return span if is_random and (label["link"] or len(word) >= 20) else None
    if not label["link"]:
        return span if len(word) >= 4 and (has_digit or kind == "quoted") else None
    if "=" in label["link"] and kind == "word" and _EXPRESSION.match(text, start, start + 100):
        return None
    if kind == "quoted" or (has_digit and len(word) > 2) or re.search(r"[_@#$%^&*+=]|!\w", word):
        return span
    if _DESCRIPTION.match(text, start, start + 100) or not word[:1].isalpha():
        return None
    phrase = _MORE_WORDS.match(text, span[1])
    return (start, phrase.end()) if phrase else span
