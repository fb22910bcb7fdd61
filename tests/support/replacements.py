# ruff: noqa: E501
"""Model-written and model-labelled: memories, what replaces each, and hundreds of other memories.

A pair is `old memory | new statement`. Any parts between the two are the exchange before it.
"""

import random

_SHARED_WORDS = """\
The user owns a red sea kayak. | Finally sold the kayak, it was only gathering dust.
The user takes piano lessons on Tuesdays. | My piano lesson has moved to Friday evenings.
The user's sister Maja lives in Oslo. | My sister just moved to Lisbon for work.
The user drinks three cups of coffee a day. | I've cut out coffee completely since January.
The user is training for the Berlin marathon. | Had to pull out of the marathon, my knee gave up.
The user's team deploys with Jenkins. | We ripped out Jenkins last sprint. Any tips for caching in GitHub Actions?
The user's daughter is in second grade. | My daughter starts third grade tomorrow and she needs a new bag.
The user pays 900 euros a month in rent. | The landlord put the rent up to 1,050.
The user plans to visit Japan in April. | Japan is off, we couldn't get the time off work.
The user's manager is called Priya. | I have a new manager, Tom, and I want to make a good first impression.
The user's favourite author is Ursula Le Guin. | These days my favourite author is definitely Ishiguro.
The user goes to the gym before work. | I only go to the gym at weekends now.
The user is writing a novel about a lighthouse keeper. | I abandoned the novel and I'm trying short stories.
The user's mother is in hospital with pneumonia. | Good news, Mum came home from hospital today!
The user keeps four hens in the garden. | A fox got in last night and we're down to two hens.
The user's wedding is planned for 14 June. | We pushed the wedding back to September.
The user takes 50 mg of sertraline daily. | My doctor doubled the sertraline. Is it normal to feel sleepy?
The user's brother works at a bank. | My brother left the bank and is retraining as a teacher.
L'utente suona il basso in un gruppo punk. | Ho lasciato il gruppo, non suono più.
Der Nutzer fährt jeden Tag mit dem Fahrrad zur Arbeit. | Seit dem Umzug nehme ich den Zug zur Arbeit.
The user has a subscription to the Economist. | Long week. The boiler broke, the kids were ill and I had two deadlines. I did go through our spending though, and cancelled the Economist. What's a quick dinner for tonight?
The user's laptop is a 2019 ThinkPad. | I need to set up Python, Docker and an editor from scratch for a client project that starts on Monday, because I replaced my laptop with a MacBook. Where do I begin?
The user is afraid of dogs. | I'm not scared of dogs any more, I even walk the neighbour's.
The user volunteers at a food bank on Saturdays. | I stopped volunteering, there's just no time."""

_OTHER_WORDS = """\
The user drives a Honda Civic. | I got rid of my car and take the bus everywhere.
The user smokes a pack a day. | Six weeks without a cigarette!
The user is single. | My girlfriend and I are celebrating one month together.
The user works night shifts as a nurse. | I retired from the hospital on Friday.
The user has a beagle named Rufus. | We had to put our dog down yesterday.
The user rents a flat in Camden. | We got the keys to our own house today, mortgage and all.
The user is pregnant with her first child. | Our baby boy arrived on Sunday morning.
The user does not eat meat. | I had a steak last night and I think I'm back for good.
The user is studying law at Leiden. | I graduated last week!
The user uses an iPhone. | Switched to a Pixel, how do I move my photos?
The user cannot swim. | Did twenty lengths of the pool this morning.
The user is looking for a job. | I signed the contract with Siemens and start in March.
The user wears glasses. | The laser eye surgery worked, my vision is perfect.
The user has long blond hair. | I shaved my head for charity.
The user is married to Daniel. | The divorce was finalised this morning.
The user has insomnia. | I've been sleeping like a log for months now.
The user owes 8,000 dollars on a credit card. | As of today I'm completely debt free.
The user enjoys a glass of red wine with dinner. | I'm ninety days sober.
The user commutes by train to Manchester. | My company went fully remote, so I never leave the house.
The user's grandfather is 94 and lives alone. | Grandpa passed away last month.
The user writes most of their code in Vim. | I've gone over to VS Code for everything.
The user is learning Spanish on Duolingo. | I gave up on languages, the streak was stressing me out.
The user does not have a driving licence. | Passed my test first time, no more L plates!
The user runs a small bakery. | We closed the shop for good and sold the ovens.
The user supports Arsenal. | I don't follow football at all these days.
The user shares an apartment with two roommates. | Living on my own at last, and it's so quiet.
The user's son wears nappies. | Our little one is fully potty trained.
The user heats their home with oil. | The heat pump was installed on Monday and the old tank is gone.
The user has braces. | The orthodontist took everything off today, my teeth feel so smooth.
The user is a junior analyst. | I got promoted and now lead the whole team.
The user plays World of Warcraft most evenings. | I uninstalled all my games to focus on exams.
The user has never been abroad. | Just back from two weeks in Peru. Can you help me sort my photos into an album and write captions for them?"""

_SAME_WORDS_OR_A_QUESTION = """\
The user works from the Bristol office on Mondays. | I work from the Bristol office on Fridays.
The user likes blue cheese. | I don't like blue cheese.
The user is saving for a campervan. | I'm not saving for a campervan.
The user's son plays the violin in the school orchestra. | My son plays the cello in the school orchestra.
The user often orders pizza on Fridays. | I never order pizza on Fridays.
The user wants a dishwasher. | I bought a dishwasher.
The user has a tank of tropical fish. | What can I do with an empty aquarium now that the last guppy has died?
The user is a member of a book club. | How do I tell people why I left the reading group?
The user has a landline. | Where can I recycle the home phone that I had disconnected?
The user's father drives a taxi. | What is a good present for a dad who has just retired?
The user dyes their beard. | How do I avoid razor burn now that I'm clean-shaven?
The user wakes at five every day. | Why am I still tired when I sleep until nine these days?"""

_REFERS_BACK = """\
The user owns a Vespa scooter. | What's a used Vespa worth? | About 2,000, if it runs well. | I sold it.
The user sings in a choir. | Any plans tonight? | Do you still go to choir? | No, not any more.
The user has a dentist appointment on 3 May. | When am I seeing the dentist? | On 3 May. | Make it the 10th.
The user is reading War and Peace. | Suggest a book. | How is War and Peace going? | Finished it!
The user has a sourdough starter. | I'm bored. | You could bake with your sourdough starter. | That died ages ago.
The user rents an allotment. | What can I plant in March? | Onions would suit your allotment. | I gave that up.
The user's cousin Leo is staying with them. | Dinner ideas? | Is Leo still staying with you? | He left.
The user plays in a squash league. | I need exercise. | What about your squash league? | I quit."""

PAIRS = {
    kind: [line.split(" | ") for line in lines.splitlines()]
    for kind, lines in {
        "shared words": _SHARED_WORDS,
        "other words": _OTHER_WORDS,
        "same words, or a question": _SAME_WORDS_OR_A_QUESTION,
        "refers back": _REFERS_BACK,
    }.items()
}

_OTHERS = [
    (
        "The user's {} {}.",
        "sister, brother, mother, father, daughter, son, cousin, neighbour, manager, best friend",
        "loves gardening, had a birthday party in May, is good at chess, once lived in Canada, "
        "hates flying, collects old records, is allergic to cats, recommended a podcast on history",
    ),
    (
        "The user {} {}.",
        "bought, wants, borrowed, repaired, is comparing prices for, was given",
        "a tent, a road bike, a coffee grinder, a standing desk, a camera lens, an amplifier, "
        "a washing machine, a car seat, a phone case, running shoes, a garden shed, a monitor",
    ),
    (
        "The user {} {} with friends.",
        "visited, spent a weekend in, hopes to see, got lost in",
        "Rome, Kyoto, Lisbon, Berlin, Edinburgh, Chicago, Marrakesh, Oslo, Seville, Manchester",
    ),
    (
        "The user {} {}.",
        "likes, dislikes, learned to cook, often orders, made a birthday dinner of",
        "lentil soup, ramen, mushroom risotto, fish tacos, banana bread, green curry, "
        "roast vegetables, pancakes, dumplings, spicy noodles",
    ),
    (
        "At work, the user {} {}.",
        "is responsible for, gave a talk on, is worried about, asked for help with, finished",
        "the quarterly budget, hiring two interns, a database migration, the team's code reviews, "
        "a client contract, the office move, safety training, the new website",
    ),
    (
        "The user {} {} last year.",
        "tried, took a course in, watched a documentary about, wrote a blog post on",
        "yoga, pottery, rock climbing, sailing, meditation, photography, investing, first aid, "
        "birdwatching, salsa dancing, woodwork, baking",
    ),
    (
        "The user {} {}.",
        "saw a doctor about, sometimes has, read up on",
        "back pain, hay fever, migraines, a sore knee, dry eyes, low iron, toothache, jet lag",
    ),
    (
        "The user {} {}.",
        "is saving for, set a budget for, keeps putting off, argued with their family about",
        "a new kitchen, a summer holiday, house insurance, the tax return, school fees, "
        "a pension top-up, painting the bedroom, Christmas presents",
    ),
    (
        "The assistant suggested {} for the user's {}.",
        "a weekly checklist, a shared calendar, starting with ten minutes a day, asking an expert",
        "exam revision, sleep routine, job interviews, house cleaning, meals, exercise plan",
    ),
]


def memories():
    """The pairs' old memories among the others, in an order that never changes."""
    texts = [pair[0] for pairs in PAIRS.values() for pair in pairs]
    for form, firsts, seconds in _OTHERS:
        texts += [form.format(a, b) for a in firsts.split(", ") for b in seconds.split(", ")]
    random.Random(0).shuffle(texts)
    return texts


def play(user, model):
    """Says each statement through the worker. Gives its kind, old memory and the request."""
    texts = memories()
    for start in range(0, len(texts), 100):
        user.post("/v1/memories", memories=[{"text": t} for t in texts[start : start + 100]])
    user.app.work()
    for kind, pairs in PAIRS.items():
        for number, (old, *before, new) in enumerate(pairs):
            session = f"{kind[:2]}{number}"
            if before:
                user.record(session, before[0], {"role": "assistant", "content": before[1]})
                user.app.work()
            user.say(new, session)
            user.app.work()
            yield kind, old, model.requests[-1]
