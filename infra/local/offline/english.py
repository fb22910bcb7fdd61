"""English word lists, and the one plain form in which the rules read a clause."""

import re

from twotier.text.calendar_words import AMOUNTS
from twotier.text.common_words import BASE_FORMS
from twotier.text.terms import keywords


def one_of(words: str) -> str:
    """A group that matches any of the words. An underscore stands for a space."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    return f"(?:{'|'.join(longest_first).replace('_', ' ')})"


ADVERB = one_of("""
    now currently actually also really still just recently finally already absolutely totally
    truly definitely officially originally mostly mainly fully completely very severely highly
    extremely slightly mildly both even only quite kinda honestly seriously basically proudly
""")
NUMBER = rf"(?:\d{{1,3}}|{'|'.join(AMOUNTS)})"
DIET = one_of("vegan veggie (?:vege|pesc[ae]|flexi)tarian keto paleo (?:carn|omn)ivore plant.based")
# These go with any diet, so they must not take its place.
RESTRICTION = one_of("halal kosher low[-_]carb (?:gluten|dairy)[-_]free lactose[-_]intolerant")
PET = one_of("""
    dog cat puppy puppies kitten rabbit bunny hamster parrot budgie bird goldfish horse turtle
    tortoise snake lizard gecko ferret guinea_pig labrador retriever beagle poodle terrier husky
    corgi bulldog dachshund collie spaniel pug greyhound
""")
CHILD = one_of("kid child children son daughter baby toddler twin")
PARTNER = one_of("wife husband partner spouse girlfriend boyfriend fianc[eé]e?")
RELATIVE = one_of(f"""
    {CHILD} {PARTNER} mother mom mum father dad sister brother grand\\w+ aunt uncle cousin niece
    nephew friend boss manager colleague coworker roommate flatmate neighbou?r
""")
# A list, because endings mislead: a runner, a smoker and a beginner are not at work.
JOB = one_of(r"""
    accountant actor actress administrator advis[eo]r agent analyst architect artist assistant
    attorney auditor author baker banker barber barista bartender builder butcher carpenter cashier
    ceo cfo chef chemist cleaner clerk coach consultant contractor coordinator copywriter
    counsell?or courier cto dentist designer dev developer dietitian director doctor driver
    economist editor educator electrician engineer entrepreneur farmer filmmaker firefighter florist
    founder co-?founder freelancer gardener hairdresser illustrator instructor intern interpreter
    journalist judge lawyer lecturer librarian manager marketer mathematician mechanic midwife
    musician nanny nurse officer painter paralegal paramedic pharmacist photographer physician
    physicist pilot planner plumber postdoc priest producer professor programmer psychiatrist
    realtor receptionist recruiter researcher salesman saleswoman scientist secretary soldier
    solicitor specialist student surgeon teacher technician \w*therapist trader trainer translator
    tutor vet veterinarian waiter waitress welder worker writer \w+ologist
""")
LANGUAGE = one_of("""
    arabic bengali cantonese catalan chinese czech danish dutch english farsi finnish french german
    greek hebrew hindi hungarian indonesian italian japanese korean mandarin norwegian persian
    polish portuguese punjabi romanian russian spanish swahili swedish tagalog tamil thai turkish
    ukrainian urdu vietnamese welsh
""")
# How someone is just now. "I'm tired" is neither a name nor worth keeping.
MOOD = one_of("""
    fine good great ok okay well alright all_right sorry glad happy sure unsure afraid back here
    there home done ready busy free tired sleepy bored hungry starving thirsty curious confused lost
    stuck late kidding joking excited grateful thankful proud sad angry upset cold hot stoked
    thrilled impressed surprised amazed lucky aware right wrong serious in out off up down
""")
_DESCRIPTION = one_of(r"""
    \w+ican asian australian austrian belgian black brazilian british canadian chilean colombian
    egyptian european filipin[ao] indian iranian irish israeli kenyan latin[ao] nigerian pakistani
    scottish swiss white atheist buddhist catholic christian hindu jewish muslim sikh new single
    pregnant sick ill broke old gay bi queer trans deaf blind diabetic autistic allergic sober away
""")
NOT_A_NAME = f"(?:{MOOD}|{LANGUAGE}|{DIET}|{ADVERB}|{_DESCRIPTION}|not|so|an?|the|from|on|at|me|it)"
_IRREGULAR = {form for form, base in BASE_FORMS.items() if form != base}
_IRREGULAR -= {"children", "feet", "goes", "men", "teeth", "women"}
PAST_VERB = one_of(rf"\w\w+[^\We]ed was were had did quit left {' '.join(sorted(_IRREGULAR))}")

_LIKE = one_of("love enjoy adore am_into am_fond_of am_a_(?:big_|huge_)?fan_of")
_DISLIKE = one_of("hate dislike detest loathe can_not_stand am_sick_of")
_PART_WITH = one_of("sold gave_away got_rid_of returned donated rehomed cancell?ed")
# In order: contractions, emphasis and subjects, then verbs that mean the same or the opposite.
_PLAIN_FORMS = [
    (r"'m\b", " am"),
    (r"'re\b", " are"),
    (r"'ve\b", " have"),
    (r"\bcan(?:'t|not)\b", "can not"),
    (r"n't\b", " not"),
    (rf" {ADVERB}\b", ""),
    (r"^(?:we|(?:my )?[\w']+ and I)\b", "I"),
    (r"^I (?:have )?(?:stopped|quit|gave up|given up|used to) ", "I do not "),
    (rf"^I (?:have )?{_PART_WITH} ", "I do not have "),
    (r"^my (\w+)(?: \w+)? (?:has )?(?:died|passed away).*", r"I do not have my \1"),
    (rf"^I {_DISLIKE}\b", "I do not like"),
]
_STILL = "(?=.* (?:for|since) )"
_PLAIN_VERBS = [
    (r"^I (?:are|be|being)\b", "I am"),
    (rf"^I (?:am |have been )?(?:living|based|located)\b|^I have lived{_STILL}", "I live"),
    (rf"^I (?:am |have been )?(?:working|employed)\b|^I have worked{_STILL}", "I work"),
    (rf"^I {_LIKE}\b", "I like"),
    (rf"^I (?:have )?(?:own|bought|got|adopted|rescued)(?= (?:{NUMBER}|the|my|any)\b)", "I have"),
]
_THIRD_PERSON = [
    (r"\b(?:the )?user's\b", "my"),
    (r"\bthe user\b|^user\b(?!:)", "I"),
    (r"^(?=(?:no longer |not )?(?:is|has|does|lives|works|likes|speaks|use[sd]|allergic)\b)", "I "),
    (r"\bI (no longer |not )?(?:is |(?=allergic))", r"I am \1"),
    (r"\bI (no longer )?has\b", r"I \1have"),
    (r"\bI (no longer |now )?(?:(do)es|(?!was|always)(\w+)s)\b", r"I \1\2\3"),
]
NEGATION = re.compile(r"(?i)\b(?:not?|never)\b|n't\b")
_DENIAL = re.compile(r"(?i)^(I|my \w+)(?: do| does|( am| are| is| can))? (?:not|no longer|never)\b")


def plain(clause: str) -> tuple[str, bool]:
    """Reads "We've just sold the van" as the claim "I have the van", and that it is denied."""
    claim, denials = _DENIAL.subn(r"\1\2", rewrite(clause, _PLAIN_FORMS))
    return rewrite(claim, _PLAIN_VERBS), denials > 0


def rewrite(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return text


def first_person(text: str, role: str = "memory") -> str:
    """Reads "Is vegan", "The user is vegan" and the assistant's "you're vegan" as "I am vegan"."""
    if role == "assistant":
        return rewrite(text, [(r"\b(?:I|my|me)\b", "it"), (r"\byour\b", "my"), (r"\byou\b", "I")])
    return text if role in ("user", "tool") else rewrite(text, _THIRD_PERSON)


def stems(text: str) -> list[str]:
    """The words that carry meaning, without their endings."""
    spelled = text.replace("++", "pp").replace("#", "sharp").replace("favou", "favo")
    cut = (re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|(?<!s)s)$", "", w) for w in keywords(spelled))
    return [re.sub(r"([bgmnpt])\1$", r"\1", stem) for stem in cut]


def covers(named: str, value: str) -> bool:
    """Whether "cat" means the value "cat named Miso". An empty name means any value."""
    return set(stems(named)) <= set(stems(value))
