"""The English vocabulary of the offline rules, as regular-expression alternatives."""

import re


def one_of(words: str) -> str:
    """A group that matches any of the words. An underscore stands for a space."""
    longest_first = sorted(words.split(), key=len, reverse=True)
    return f"(?:{'|'.join(longest_first).replace('_', ' ')})"


ADVERB = one_of("""
    now currently actually also really still just recently finally already absolutely totally
    truly definitely officially originally mostly mainly fully completely very severely highly
    extremely slightly mildly both even only quite kinda honestly seriously basically proudly
""")
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
NUMBER = rf"(?:\d{{1,3}}|{one_of(NUMBER_WORDS)})"
DIET = one_of("""
    vegan vegetarian veggie pesc[ae]tarian flexitarian keto paleo carnivore omnivore
    plant[-_]based
""")
# These go with any diet, so they must not take its place.
RESTRICTION = one_of("halal kosher low[-_]carb (?:gluten|dairy)[-_]free lactose[-_]intolerant")
PET = one_of("""
    dog cat puppy puppies kitten rabbit bunny hamster parrot budgie bird goldfish horse turtle
    tortoise snake lizard gecko ferret guinea_pig labrador retriever beagle poodle terrier husky
    corgi bulldog dachshund collie spaniel pug greyhound
""")
CHILD = one_of("kid child children son daughter baby toddler twin")
PARTNER = one_of("wife husband partner spouse girlfriend boyfriend fianc[eé]e?")
PERSON = (
    f"(?:{CHILD}|{PARTNER}|"
    + one_of("""
        mother mom mum father dad sister brother grandma grandpa grandmother grandfather aunt uncle
        cousin niece nephew friend boss manager colleague coworker roommate flatmate neighbou?r
    """)
    + ")"
)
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
NOT_A_NAME = (
    f"(?:{MOOD}|{LANGUAGE}|{DIET}|{RESTRICTION}|{JOB}|{ADVERB}|"
    + one_of("""
        african american arab argentinian asian australian austrian belgian black brazilian british
        canadian chilean colombian egyptian european filipin[ao] indian iranian irish israeli kenyan
        latin[ao] mexican moroccan nigerian pakistani peruvian scottish swiss white atheist buddhist
        catholic christian hindu jewish mormon muslim sikh new single pregnant sick ill broke old
        young tall short gay straight bi queer trans male female deaf blind diabetic autistic
        allergic sober shy lazy poor rich alone away drunk not so too a an the from on at your me it
    """)
    + ")"
)
# What can follow "I" when it is left out: "... and live in Lisbon", "Moved to Berlin".
PRESENT_VERB = one_of("""
    am have live work love like enjoy hate prefer own speak study teach play drive use eat drink
    don't can't never always usually
""")
PAST_VERB = one_of("""
    moved relocated started joined quit left bought sold adopted got finished graduated went ran
    had made took lost won met passed booked signed switched decided became turned grew was used_to
    wrote saw came gave built broke flew ate spent found began sent told drove
""")
FUNCTION_WORD = one_of("""
    i me my mine myself we us our a an the this that these those it its he she they them his her
    their am is are was were be been being have has had do does did will would can could to of in on
    at for with from by as about and or but so too any some all one more much lot lots again anymore
    longer not no never there here then thing things stuff something anything everything nothing
    what how either though yet same such
""")

_EXPANSIONS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"'m\b", " am"),
        (r"'re\b", " are"),
        (r"'ve\b", " have"),
        (r"\bcan(?:'t|not)\b", "can not"),
        (r"n't\b", " not"),
        (rf" {ADVERB}\b", ""),
        (r"^(?:we|(?:my )?[\w']+ and I)\b", "I"),
        (r"^I are\b", "I am"),
        (r"^I have got\b", "I have"),
    ]
]


def plain(clause: str) -> str:
    """The clause without contractions or emphasis, so that rules need only one form."""
    for pattern, replacement in _EXPANSIONS:
        clause = pattern.sub(replacement, clause)
    return clause
