"""Messages that plainly hold nothing. Whatever is in doubt holds something."""

import re

from twotier.models.messages import Role
from twotier.text.common_words import COURTESIES, PLEASANTRIES, STOP_WORDS
from twotier.text.intents import is_pleasantry
from twotier.text.terms import fold, words

_LONGEST_COURTESY_CHARS = 250
# "I'm not fine" and "she is amazing" have the words of a pleasantry.
_TELLS = re.compile(
    r"\b(?:i(?! (?:really )?appreciate)|am|my|we|our|he|she|they|his|her|not|no(?! problem))\b"
    r"|n['’]t\b|[我他她]"
)
_ASKS = re.compile(r"[?？؟]|\b(?:let me know|tell me|confirm)\b")
# Unlike "ok" or "morning", these answer no question.
_THANKS = frozenset(
    words(
        """
        thanks thank you thx ty so very much a lot many bye goodbye muchas gracias merci beaucoup
        danke vielen dank schön grazie mille muito obrigado obrigada bedankt спасибо большое شكرا
        धन्यवाद 谢谢 ありがとう 감사합니다 🙏
        """
    )
)
_COURTEOUS = (STOP_WORDS | PLEASANTRIES | COURTESIES | _THANKS) | frozenset(
    words(
        """
        welcome glad happy pleasure anytime time problem worries course sure certainly always hear
        hope assist assistance useful anything something else further question questions need like
        want ask let know feel free hesitate reach out come comes up back enjoy rest luck best take
        care see talk chat next going things de nada con gusto rien avec plaisir bitte gern gerne
        geschehen prego graag gedaan пожалуйста не за что عفوا 不客气 不用谢 どういたしまして
        천만에요
        """
    )
)


def holds_nothing(role: Role, text: str) -> bool:
    """Such as "thanks!", or the reply "You're welcome! Anything else?"."""
    if role == "assistant":
        return len(text) <= _LONGEST_COURTESY_CHARS and _COURTEOUS.issuperset(words(text))
    return role == "user" and is_pleasantry(text) and not _TELLS.search(fold(text))


def may_answer(text: str, before: str) -> bool:
    """Whether a pleasantry may be the answer to the message before it, as "ok" may."""
    asks = _ASKS.search(fold(before)) and not _only_offers_help(before)
    return bool(asks) and not _THANKS.issuperset(words(text))


def _only_offers_help(text: str) -> bool:
    """ "Shall I do that tomorrow?" is as short of content, and is a real question."""
    offers = {"anything", "else", "help", "assist", "questions"}
    return holds_nothing("assistant", text) and not offers.isdisjoint(words(text))
