"""First-person sentences in languages other than English, and their plainest facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from .facts import LISTS, Change

# In the table below, NAME stands for capitalised words and ITEMS for the rest of the clause.
_NAME = r"((?-i:[^\Wa-zа-яà-ÿ\d_][\w'-]*(?: (?:d[aeo] )?[A-ZА-Я][\w'-]*){0,2}))"
_ITEMS = r"([^,.;]{2,40})$"
_DIET = r"(veg[eé]?(?:tari|ta)?[ae]?n\w*|végétarien\w*|végan\w*|vegetari\w+)$"
_ENGLISH = re.compile(r"(?i)\b(?:the|and|you|with|what|for|please|this|that|are|it)\b")


@dataclass(frozen=True)
class _Language:
    first_person: str
    conjunction: str
    not_a_fact: str
    """Negations, conditions and wishes."""
    days: tuple[str, str, str]
    """Yesterday, today and tomorrow."""
    facts: dict[str, str]


_LANGUAGES = [
    _Language(
        r"\b(?:yo|soy|estoy|tengo|vivo en|trabajo (?:en|como|de)|prefiero|fui|compré|mis? \w+ (?:es"
        r"|son|se|vive|tiene)|me (?:llamo|gustan?|encantan?|mudé|he))\b",
        "y|pero",
        r"\b(?:no|si|nunca|ojalá)\b",
        ("ayer", "hoy", "(?<!la )(?<!esta )mañana"),
        {
            "name": "(?:me llamo|mi nombre es) NAME",
            "location": "(?:vivo en|me mudé a|me he mudado a) NAME",
            "employer": "trabajo para NAME",
            "occupation": "trabajo (?:como|de) (\\w+)",
            "allergies": "soy alérgic[oa] al? (?:l[ao]s? )?ITEMS",
            "diet": "soy DIET",
        },
    ),
    _Language(
        r"\b(?:eu|sou|estou|tenho|moro|gosto|adoro|fui|comprei|meus?|minhas?|me chamo|chamo-me"
        r"|trabalho (?:na|no|em|como)|mudei)\b",
        "e|mas",
        r"\b(?:não|se|nunca)\b",
        ("ontem", "hoje", "amanhã"),
        {
            "name": "(?:me chamo|chamo-me|meu nome é) NAME",
            "location": "(?:moro (?:em|n[oa])|mudei(?:-me)? para) NAME",
            "employer": "trabalho (?:n[oa]|para) NAME",
            "occupation": "trabalho como (\\w+)",
            "allergies": "(?:sou alérgic[oa]|tenho alergia) (?:a|à|ao)s? ITEMS",
            "diet": "sou DIET",
        },
    ),
    _Language(
        r"\b(?:io|sono|ho|(?:vivo|abito) (?:a|in)|lavoro (?:a|da|in|come|per)|preferisco|mi[oa]"
        r"|miei|mi (?:chiamo|piace|piacciono|sono))\b",
        "e|ma",
        r"\b(?:non|se|mai)\b",
        ("ieri", "oggi", "domani"),
        {
            "name": "mi chiamo NAME",
            "location": "(?:vivo|abito|mi sono trasferit[oa]) (?:a|in) NAME",
            "employer": "lavoro (?:per|da|presso) NAME",
            "occupation": "lavoro come (\\w+)",
            "allergies": "sono allergic[oa] a(?:l|i|gli|ll[aeo])? ITEMS",
            "diet": "sono DIET",
        },
    ),
    _Language(
        r"\b(?:je\b|j'|mon \w|mes \w|ma \w+ (?:est|a|habite|s'appelle)\b)",
        "et|mais",
        r"\b(?:ne|si|jamais)\b|\bn'",
        ("hier", "aujourd'hui", "demain"),
        {
            "name": "je m'appelle NAME",
            "location": "(?:j'habite|je vis|j'ai déménagé) (?:à |en |au )?NAME",
            "employer": "je travaille (?:chez|pour) NAME",
            "occupation": "je travaille comme (\\w+)",
            "allergies": "je suis allergique (?:aux? |à la |à l'|à )ITEMS",
            "diet": "je suis DIET",
        },
    ),
    _Language(
        r"\b(?:ich|meine?)\b",
        "und|aber",
        r"\b(?:nicht|kein\w*|wenn|falls|nie)\b",
        ("gestern", "heute", "(?-i:morgen)"),
        {
            "name": "(?:ich hei(?:ß|ss)e|mein name ist) NAME",
            "location": "ich (?:(?:wohne|lebe) (?:jetzt )?in|bin .*nach(?=.*gezogen)) NAME",
            "employer": "ich arbeite (?:jetzt )?(?:bei|für) NAME",
            "occupation": "ich arbeite als (\\w+)",
            "allergies": "ich bin allergisch (?:gegen|auf) ITEMS",
            "diet": "ich bin DIET",
        },
    ),
    _Language(
        r"\b(?:ik|mijn)\b",
        "en|maar",
        r"\b(?:niet|geen|nooit)\b|^als\b",
        ("gisteren", "vandaag", "morgen"),
        {"name": "(?:ik heet|mijn naam is) NAME", "location": "ik woon in NAME"},
    ),
    _Language(
        r"\b(?:я|у меня|меня зовут|мо[йяёи]|мне нрав\w+|живу|работаю|люблю)\b",
        "и|но|а",
        r"\b(?:не|нет|если|бы)\b",
        ("вчера", "сегодня", "завтра"),
        {
            "name": "меня зовут NAME",
            "location": "(?:живу|переехала?) в NAME",
            "allergies": "у меня аллергия на ITEMS",
        },
    ),
    _Language(
        r"私[はの]|僕[はの]|俺[はの]|わたし[はの]|住んでい|が好き|飼ってい|働いてい|と申します",
        "",
        r"ません|ない|もし|[母父姉妹兄弟妻夫達彼]",
        ("昨日", "今日", "明日"),
        {
            "name": "私の名前は(\\w{1,12}?)です",
            "location": "(?:^|は)([^\\Wは]{1,12})に住んでい",
            "allergies": "(?:^|は)([^\\Wは]{1,12}?)アレルギー",
        },
    ),
    _Language(
        r"^我(?![想要问觉])|(?<=[天在，])我",
        "",
        r"不|没|如果|假如",
        ("昨天", "今天", "明天"),
        {
            "name": "我(?:叫|的名字是)(\\w{1,6})$",
            "location": "我(?:现在)?(?:住在|搬到了?)(\\w{1,10}?)了?$",
            "allergies": "我[对對](\\w{1,10})[过過]敏",
        },
    ),
    # Korean, Arabic, Hindi, Turkish, Polish and Indonesian: kept, with no facts.
    _Language(
        r"\b(?:저는|나는|제가|내가|أنا|عندي|اسمي|benim|jestem|mieszkam|lubię|saya)\b|मैं|मुझे|मेर[ाीे]",
        "",
        "",
        ("어제", "오늘", "내일"),
        {},
    ),
]


def foreign_clauses(sentence: str, today: date) -> Iterator[tuple[str, list[Change]]]:
    """Each first-person clause, as written but for its dates, with the facts that it states."""
    if re.search(r"[?？¿؟]|[吗呢か]\W*$", sentence) or _ENGLISH.search(sentence):
        return
    language = max(_LANGUAGES, key=lambda each: len(re.findall(each.first_person, sentence, re.I)))
    joint = rf",? (?:{language.conjunction}) |, |，" if language.conjunction else "，"
    for clause in re.split(rf"(?i)(?:{joint})(?={language.first_person}|我)", sentence):
        clause = clause.strip(" .!¡。！…")
        if re.search(language.first_person, clause, re.IGNORECASE):
            text = _with_dates(clause, language, today)
            yield text[0].upper() + text[1:], list(_changes(clause, language))


def _with_dates(clause: str, language: _Language, today: date) -> str:
    for days, word in enumerate(language.days, start=-1):
        edge = r"\b" if language.conjunction else ""
        clause = re.sub(rf"(?i){edge}{word}{edge}", str(today + timedelta(days)), clause)
    return clause


def _changes(clause: str, language: _Language) -> Iterator[Change]:
    if re.search(language.not_a_fact, clause, re.IGNORECASE):
        return
    for key, rule in language.facts.items():
        pattern = rule.replace("NAME", _NAME).replace("ITEMS", _ITEMS).replace("DIET", _DIET)
        if found := re.search(pattern, clause, re.IGNORECASE):
            joint = rf" (?:{language.conjunction}) |[和と、]"
            items = re.split(joint, found[1]) if key in LISTS else [found[1]]
            yield from (Change(key, item) for item in items if item)
