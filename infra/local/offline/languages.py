"""First-person sentences in languages other than English, and their plainest facts."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from .facts import LISTS, Change

# What marks a language's first person, and its words for yesterday, today and tomorrow.
_LANGUAGES = {
    r"\b(?:yo|soy|estoy|tengo|vivo en|trabajo (?:en|como|de|para)|prefiero|fui|compré"
    r"|mis? \w+ (?:es|son|se|vive|tiene)|me (?:llamo|gustan?|encantan?|mudé"
    r"|he))\b": "ayer,hoy,(?<!la )(?<!esta )mañana",
    r"\b(?:eu|sou|estou|tenho|moro|gosto|adoro|fui|comprei|meus?|minhas?|me chamo|chamo-me"
    r"|trabalho (?:na|no|em|como)|mudei)\b": "ontem,hoje,amanhã",
    r"\b(?:io|sono|ho|(?:vivo|abito) (?:a|in)|lavoro (?:a|da|in|come|per)|preferisco|mi[oa]|miei"
    r"|mi (?:chiamo|piace|piacciono|sono))\b": "ieri,oggi,domani",
    r"\b(?:je\b|j'|mon \w|mes \w|ma \w+ (?:est|a|habite|s'appelle)\b)": "hier,aujourd'hui,demain",
    r"\b(?:ich|meine?)\b": "gestern,heute,(?-i:morgen)",
    r"\b(?:ik|mijn)\b": "gisteren,vandaag,morgen",
    r"\b(?:я|у меня|меня зовут|мо[йяёи]|мне нрав\w+|живу|работаю|люблю)\b": "вчера,сегодня,завтра",
    r"(?:私|僕|俺|わたし)[はの]|(?:住んで|飼って|働いて)い|が好き|と申します": "昨日,今日,明日",
    r"^我(?![想要问觉])|(?<=[天在，])我": "昨天,今天,明天",
    # Korean, Arabic, Turkish, Polish, Indonesian and Hindi give memories, but no facts.
    r"\b(?:저는|나는|제가|내가)\b": "어제,오늘,내일",
    r"\b(?:أنا|عندي|اسمي|benim|jestem|mieszkam|lubię|saya)\b|मैं|मुझे|मेर[ाीे]": "",
}
_NAME = r" ((?-i:[^\Wa-zа-яà-ÿ\d_][\w'-]*(?: (?:d[aeo] )?[A-ZА-Я][\w'-]*){0,2}))"
_FACTS = {
    "name": "(?:me llamo|mi nombre es|me chamo|chamo-me|meu nome é|mi chiamo|je m'appelle"
    f"|ich hei(?:ß|ss)e|mein name ist|ik heet|mijn naam is|меня зовут){_NAME}"
    r"|私の名前は(\w{1,12}?)です|我(?:叫|的名字是)(\w{1,6})$",
    "location": "(?:vivo en|me (?:mudé|he mudado) a|moro (?:em|n[oa])|mudei(?:-me)? para"
    "|(?:vivo|abito|mi sono trasferit[oa]) (?:a|in)|ich (?:wohne|lebe) (?:jetzt )?in"
    "|ich bin .*nach(?=.*gezogen)|(?:j'habite|je vis|j'ai déménagé)(?: à| en| au)?"
    f"|ik woon in|(?:живу|переехала?) в){_NAME}"
    r"|(?:^|は)([^\Wは]{1,12})に住んでい|我(?:现在)?(?:住在|搬到了?)(\w{1,10}?)了?$",
    "employer": "(?:trabajo para|trabalho (?:n[oa]|para)|lavoro (?:per|da|presso)"
    f"|je travaille (?:chez|pour)|ich arbeite (?:jetzt )?(?:bei|für)){_NAME}",
    "occupation": "(?:trabajo (?:como|de)|trabalho como|lavoro come|je travaille comme"
    r"|ich arbeite als) (\w+)",
    "allergies": "(?:soy alérgic[oa] al? (?:l[ao]s? )?|(?:sou alérgic[oa]|tenho alergia) [aà]o?s? "
    "|sono allergic[oa] a(?:l|i|gli|ll[aeo])? |je suis allergique (?:aux? |à la |à l'|à )"
    "|ich bin allergisch (?:gegen|auf) |у меня аллергия на )([^,.;]{2,40})$"
    r"|(?:^|は)([^\Wは]{1,12}?)アレルギー|我[对對](\w{1,10})[过過]敏",
    "diet": r"\b(?:soy|sou|sono|je suis|ich bin) (v[eé]g(?:[eé]tari|an)\w*)$",
}
# Negations and conditions, and the relatives whom a Japanese sentence may be about.
# "No" and "se" count only at the start, since "moro no Porto" denies nothing.
_NOT_A_FACT = re.compile(
    r"(?i)^(?:\w+ )?(?:no|se) (?-i:[a-z])|^als\b|\bn'|\b(?:si|nunca|ojalá|não|non|mai|ne|jamais"
    r"|nicht|kein\w*|wenn|falls|nie|niet|geen|nooit|не|нет|если|бы)\b"
    r"|ません|ない|もし|[母父姉妹兄弟妻夫達彼不没]|如果|假如"
)
_AND = "y|e|et|und|en|и"
_QUESTION_OR_ENGLISH = re.compile(
    r"(?i)[?？¿؟]|[吗呢か]\W*$|\b(?:(?-i:I)|my|the|and|you|with|what|for|please|this|that|are|it)\b"
)


def foreign_clauses(sentence: str, today: date) -> Iterator[str]:
    """Each first-person clause, as written but for its dates. English gives none."""
    if _QUESTION_OR_ENGLISH.search(sentence):
        return
    first_person = max(_LANGUAGES, key=lambda mark: len(re.findall(mark, sentence, re.IGNORECASE)))
    joint = rf",? (?:{_AND}|pero|mas|ma|mais|aber|maar|но|а) |, |，"
    for clause in re.split(rf"(?i)(?:{joint})(?={first_person}|我)", sentence):
        if re.search(first_person, clause, re.IGNORECASE):
            for days, word in enumerate(re.findall("[^,]+", _LANGUAGES[first_person]), start=-1):
                day = str(today + timedelta(days))
                clause = re.sub(rf"(?i)(?<![a-zа-я]){word}(?![a-zа-я])", day, clause)
            yield clause.strip(" .!¡。！…")


def foreign_changes(clause: str) -> list[Change]:
    if _NOT_A_FACT.search(clause):
        return []
    return [
        Change(key, item)
        for key, rule in _FACTS.items()
        if (found := re.search(rule, clause, re.IGNORECASE))
        for value in filter(None, found.groups())
        for item in (re.split(rf" (?:{_AND}) |[和と、]", value) if key in LISTS else [value])
        if item
    ]
