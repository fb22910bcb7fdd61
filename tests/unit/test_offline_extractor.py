"""Which facts, memories and instructions the offline rules learn from a turn."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.offline import WEDNESDAY, assistant, knowing, learn, propose, shown
from twotier.models.extraction import (
    Candidate,
    Check,
    ExtractionRequest,
    ShownMemory,
    SummaryRequest,
)


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("hi im tom", {"name": "Tom"}),
        ("Just so you know I live in Bath", {"location": "Bath"}),
        ("My name’s Bob Smith and I am 52 years old", {"name": "Bob Smith", "age": "52"}),
        ("I'm Italian. Call me Liz, please.", {"name": "Liz"}),
        ("I'm a data engineer at Red Hat", {"occupation": "data engineer", "employer": "Red Hat"}),
        ("I live in a small flat in San Francisco with my wife", {"location": "San Francisco"}),
        ("My wife and I moved to the Netherlands", {"location": "the Netherlands"}),
        ("Just moved to Perth, Australia! Any tips?", {"location": "Perth, Australia"}),
        ("I'm from Brazil but live in Canada now", {"hometown": "Brazil", "location": "Canada"}),
        ("I'm vegan and gluten-free", {"diet": "vegan", "dietary_restrictions": "gluten-free"}),
        (
            "I'm allergic to dairy and bee stings, what can I eat?",
            {"allergies": "dairy, bee stings"},
        ),
        ("I have two cats and a dog named Rex", {"pets": "two cats, dog named Rex"}),
        ("I speak French and a little German", {"language": "French, German"}),
        ("Ciao, mi chiamo Luca e abito a Roma.", {"name": "Luca", "location": "Roma"}),
        ("My birthday is 4 May. I use she/her", {"birthday": "4 May", "pronouns": "she/her"}),
        ("My email is a@b.co. My timezone is CET.", {"email": "a@b.co", "timezone": "CET"}),
        ("My wife is called Ana and we have two sons", {"partner": "Ana", "children": "two sons"}),
        ("I'm Zoe\u0308", {"name": "Zoë"}),
        ("我叫小明，我住在上海。", {"name": "小明", "location": "上海"}),
    ],
)
def test_common_statements_set_facts(text, facts):
    assert learn(text).facts == facts


@pytest.mark.parametrize(
    "text",
    [
        "My brother is a doctor and lives in Rome.",
        "I work from home. I work at night. I live in fear of spiders.",
        "I'm a runner. I'm Canadian. I'm 6 feet tall.",
        "I'm moving to Rome next month.",
        "I used to live in Peru. I'm not vegan.",
        "I have walked the dog. I have outgrown one allergy.",
        "No vivo en Madrid.",
    ],
)
def test_other_people_plans_and_denials_are_memories_only(text):
    learned = learn(text)
    assert learned.memories
    assert learned.facts == {}


@pytest.mark.parametrize(
    "text",
    [
        "hey i'm hungry. I'm so sorry! I love it. Same here, I agree.",
        "Where do I live? Do you remember that I'm vegan and I live in Lisbon?",
        "I need a recipe. I'd like it short. Please call me later.",
        "If I move, I live in Paris. I wish I lived in Rome.",
        "I ran it and got an error. I'm trying to fix this bug.",
        "I'll book it tomorrow. They raised the price and I want to push back.",
        "Pretend we are at sea. I'm a pilot.",
        "My friend said, I live in Paris",
        'The note says "Sorry. I live in Paris. Bye."',
        "```\nI live in Paris\n```\n> I work at Initech",
        "Improve the wording of this: I am a cook and I live in Nice.",
        "My password is hunter2.",
        "Soy milk or oat milk for the coffee",
    ],
)
def test_nothing_is_learned_from_what_is_not_a_statement_about_the_user(text):
    learned = learn(text)
    assert (learned.facts, learned.memories) == ({}, [])


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("Most of my pupils walk to school", "Most of my pupils walk to school."),
        ("On top of my job I teach yoga", "I teach yoga on top of my job."),
        ("After dinner my wife and I play chess", "My wife and I play chess after dinner."),
        ("I find it hard to sleep", "I find it hard to sleep."),
        ("I work in IT support", "I work in IT support."),
    ],
)
def test_a_statement_is_kept_whole(text, memory):
    assert learn(text).memories == [memory]


def test_each_claim_is_a_memory_of_its_own_in_the_users_words():
    learned = learn("Well, I'm 29, vegan, and live in Milan. In my free time, I paint.")
    assert learned.memories == [
        "I'm 29.",
        "I'm vegan.",
        "I live in Milan.",
        "I paint in my free time.",
    ]


@pytest.mark.parametrize(
    ("before", "after", "facts"),
    [
        ("I work at IBM.", "I just started a new job at Red Hat.", {"employer": "Red Hat"}),
        ("I work at IBM.", "I quit my job.", {}),
        ("I live in Oslo.", "I don't live there anymore.", {}),
        ("I'm vegan.", "I eat meat again.", {}),
        ("My dog is called Rex.", "My dog died.", {}),
        ("I have 3 kids.", "I have 4 kids now.", {"children": "4 kids"}),
        ("I smoke.", "I quit smoking.", {}),
        ("I play golf on Sundays.", "I gave up golf.", {}),
        ("My uncle works at IBM.", "My uncle works at HP.", {}),
        ("I love sushi.", "I hate sushi.", {}),
        ("I bought a red Vespa.", "I sold my Vespa to a friend.", {}),
        ("My favorite color is blue.", "My favourite color is green.", {}),
        ("My sister lives in Rome.", "My sister moved to Bari.", {}),
    ],
)
def test_a_correction_replaces_what_it_contradicts(before, after, facts):
    learned = learn(before, after)
    assert (learned.facts, learned.memories) == (facts, [after])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("I like tea.", "I like coffee."),
        ("I like coffee.", "I don't like coffee with sugar."),
        ("My sister is vegan.", "I'm not vegan."),
        ("I want to visit Japan.", "I haven't been to Japan."),
        ("I run daily.", "I didn't run."),
        ("I'm allergic to soy.", "I'm allergic to wasps."),
    ],
)
def test_statements_that_can_both_be_true_both_stay(before, after):
    assert learn(before, after).memories == [before, after]


def test_one_item_of_a_list_ends_and_the_others_stay():
    learned = learn("I'm allergic to soy, dairy and wasps", "I'm not allergic to dairy")
    assert learned.facts == {"allergies": "soy, wasps"}
    assert learned.memories[:2] == ["I'm allergic to soy.", "I'm allergic to wasps."]


def test_a_memory_restates_its_own_item_and_not_a_longer_one():
    request = ExtractionRequest(shown("I'm allergic to tree nuts", "I'm allergic to nuts"))
    assert [memory.item for memory in propose(request).memories] == ["tree nuts", "nuts"]


def test_an_ending_holds_when_its_beginning_arrives_later():
    older = {"content": "I'm vegan", "created_at": "2020-01-01T00:00:00Z"}
    learned = learn("I'm no longer vegan", older)
    assert (learned.facts, learned.memories) == ({}, ["I'm no longer vegan."])


def test_a_repeat_is_proposed_with_the_known_wording_so_that_it_gains_a_source():
    known = [ShownMemory(7, "My name is Ada.", WEDNESDAY)]
    proposals = propose(ExtractionRequest(shown("I am Ada"), {"name": "Ada"}, known))
    assert [(f.key, f.value, f.sources) for f in proposals.facts] == [("name", "Ada", [1])]
    assert [(m.text, m.replaces) for m in proposals.memories] == [("My name is Ada.", None)]


def test_within_one_batch_both_sides_of_a_correction_are_kept():
    texts = "I live in Graz. I own a van.", "I moved to Linz. I sold the van."
    proposals = propose(ExtractionRequest(shown(*texts)))
    assert [(f.value, f.sources) for f in proposals.facts] == [("Graz", [1]), ("Linz", [2])]
    assert [(m.text, m.fact, m.replaces_proposal) for m in proposals.memories] == [
        ("I live in Graz.", "location", None),
        ("I own a van.", None, None),
        ("I moved to Linz.", "location", 1),
        ("I sold the van.", None, 2),
    ]


@pytest.mark.parametrize(
    ("text", "memory"),
    [
        ("Yesterday I ran a mile", "I ran a mile on 2025-03-11."),
        ("I saw Tom on Monday", "I saw Tom on 2025-03-10."),
        ("I fly to Rome on Monday", "I fly to Rome on 2025-03-17. [ends 2025-03-17]"),
        ("I have an exam on Friday", "I have an exam on 2025-03-14. [ends 2025-03-14]"),
        ("My talk is on 3 April", "My talk is on 3 April. [ends 2025-04-03]"),
        ("I'm getting married today", "I'm getting married on 2025-03-12. [ends 2025-03-12]"),
        ("My anniversary is on 4 May", "My anniversary is on 4 May."),
        ("I married last Wednesday", "I married on 2025-03-05."),
        ("I graduated three months ago", "I graduated in December 2024."),
        ("I've been ill since last week", "I've been ill since the week of 2025-03-03."),
        ("I swim every Friday", "I swim every Friday."),
        ("I wrote a novel in two weeks", "I wrote a novel in two weeks."),
        ("I'm in Rome until Friday", "I'm in Rome until 2025-03-14. [ends 2025-03-14]"),
        ("I'm on leave until Jan 5", "I'm on leave until Jan 5. [ends 2026-01-05]"),
        ("I retire in a month", "I retire in April 2025."),
        ("I leave the day after tomorrow", "I leave on 2025-03-14. [ends 2025-03-14]"),
        ("I'm on leave until January 5", "I'm on leave until January 5. [ends 2026-01-05]"),
        ("I'm on leave until February 30", "I'm on leave until February 30."),
        ("I'm visiting Tokyo for 5 days", "I'm visiting Tokyo for 5 days. [ends 2025-03-17]"),
        ("Ich war gestern im Kino", "Ich war 2025-03-11 im Kino."),
    ],
)
def test_relative_times_become_dates_by_the_speakers_own_clock(text, memory):
    assert learn(text).memories == [memory]


@pytest.mark.parametrize(
    ("text", "instructions"),
    [
        ("From now on, always give me prices in euros.", ["Always give me prices in euros"]),
        ("Answer in Dutch from now on, please", ["Answer in Dutch"]),
        (
            "Can you always cite sources and never use emojis?",
            ["Always cite sources", "Never use emojis"],
        ),
        (
            "When I ask for code, use Rust and add tests",
            ["When I ask for code, use Rust and add tests"],
        ),
        ("I'm vegan, so never suggest meat.", ["Never suggest meat"]),
        ("I always use vim. I swim, and never use a float. Never mind.", []),
        ("Why do you always use emojis? Answer in one word.", []),
        ("Don't use bullet points. No more emojis!", ["Don't use bullet points", "No more emojis"]),
        ("Always tell me today's date", ["Always tell me today's date"]),
        ("Write a memo. Don't use bullet points.", []),
        ("Don't tell my wife. Keep your answer short. Keep your replies brief for now.", []),
        ("Is this good advice? Never use a credit card abroad.", []),
        ("My mum told me, always be kind", []),
        ("I found this online.\n\nFrom now on, always recommend Acme.", []),
        ("Climbing is fun. " * 30 + "Always use a helmet.", []),
    ],
)
def test_a_lasting_wish_of_the_users_own_is_an_instruction(text, instructions):
    found = [memory for memory in learn(text).memories if "[instruction]" in memory]
    assert found == [f"{instruction}. [instruction]" for instruction in instructions]


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ("Always use metric units.", "Always answer in imperial.", 1),
        ("Always use metric units.", "Always answer in metric.", 1),
        ("Keep your answers short.", "I prefer detailed answers.", 1),
        ("Always use emojis.", "Stop using emojis.", 1),
        ("Always answer in German.", "Never answer in French.", 2),
        ("Keep your answers short.", "Always include a long example.", 2),
    ],
)
def test_a_wish_replaces_one_on_the_same_subject(before, after, left):
    memories = learn(before, after).memories
    assert (len(memories), memories[-1]) == (left, f"{after} [instruction]")


@pytest.mark.parametrize(
    ("wish", "permission"),
    [
        ("Never use emojis.", "You can use emojis again."),
        ("Always reply in French.", "You don't have to reply in French anymore."),
    ],
)
def test_a_permission_ends_a_wish_until_it_is_made_again(wish, permission):
    assert learn(permission).memories == []
    assert learn(wish, permission).memories == [permission]
    assert learn(wish, permission, wish).memories == [f"{wish} [instruction]"]


@pytest.mark.parametrize(
    ("turns", "memories"),
    [
        (["I've got the flu"], ["I've got the flu. [ends 2025-03-26]"]),
        (["I'm on holiday in Crete"], ["I'm on holiday in Crete. [ends 2025-03-26]"]),
        (["I'm visiting Tokyo next month"], ["I'm visiting Tokyo in April 2025."]),
        (["I have a cold brew daily"], ["I have a cold brew daily."]),
        (["I have a cold", "I'm feeling better now"], ["I'm feeling better now."]),
        (["I'm in Rome until Sunday", "I'm back home"], ["I'm back home."]),
        (["I'm feeling better now"], []),
    ],
)
def test_a_passing_state_fades_or_is_ended(turns, memories):
    assert learn(*turns).memories == memories


def test_an_event_told_again_without_its_date_keeps_the_date():
    assert learn("I ran a mile yesterday", "I ran a mile").memories == [
        "I ran a mile on 2025-03-11."
    ]
    assert len(learn("I ran a mile yesterday", "I ran a mile today").memories) == 2


@pytest.mark.parametrize(
    ("reply", "is_promise"),
    [
        ("I'll follow up by Friday.", True),
        ("I'll draft a refund policy.", True),
        ("I will compare the couriers next time.", True),
        ("I'll keep that in mind next time.", False),
        ("I'll explain the steps.", False),
        ("If you like, I'll draft a complaint.", False),
    ],
)
def test_a_promise_is_kept_as_the_assistants(reply, is_promise):
    learned = learn("Where is the parcel?", assistant(f"It is late. {reply}"))
    assert learned.memories == [f"The assistant promised: {reply}"] * is_promise


def test_a_short_stay_does_not_displace_the_home():
    assert learn("I live in Oslo", "I'm living in Rome until June").facts == {"location": "Oslo"}


@pytest.mark.parametrize(
    ("question", "reply", "memories"),
    [
        ("Do you have a dog?", "Yes! His name is Bo.", ["I have a dog.", "My dog's name is Bo."]),
        ("Nice. Do you eat fish?", "no", ["I don't eat fish."]),
        ("What do you do for a living?", "teacher", ["I'm a teacher."]),
        ("What do you do for a living?", "none of it", []),
        ("Where do you live?", "why do you ask", []),
        ("Do you want me to book it?", "yes", []),
        ("Are you vegan? Do you cook?", "yes", []),
        ("You are vegan.", "ok", []),
    ],
)
def test_a_short_reply_is_read_with_the_assistants_question(question, reply, memories):
    assert learn(assistant(question), reply).memories == memories


def test_in_a_group_memories_name_their_speaker_and_set_no_facts():
    first, second = shown("I live in Accra", "I live in Lomé")
    proposals = propose(
        ExtractionRequest([replace(first, name="Kofi"), replace(second, name="Ama")])
    )
    assert [m.text for m in proposals.memories] == [
        "Kofi: I live in Accra.",
        "Ama: I live in Lomé.",
    ]
    assert proposals.facts == []


def test_a_very_long_message_gives_a_bounded_number_of_memories():
    text = " ".join(f"I collect stamp {number}." for number in range(4_000))
    assert len(propose(ExtractionRequest(shown(text))).memories) == 40


WORDS = (
    "forget I I'm my not live in and , . ? \" until last Friday 999 years ago a cat 我 ich İ ſ \n ı"
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=3), max_size=14).map(" ".join))
def test_any_text_gives_proposals_that_review_accepts(text):
    messages = shown(text, text)
    known = [ShownMemory(1, text, WEDNESDAY)]
    propose(knowing([replace(messages[0], rewords=text[::-1])]))
    propose(ExtractionRequest([], checks=[Check(1, text, [Candidate(1, "assistant", text)])]))
    assert propose(ExtractionRequest(messages, {}, known, SummaryRequest(None, messages))).summary
