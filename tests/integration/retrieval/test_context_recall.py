"""Which lines a context recalls, and which it leaves out."""

from datetime import timedelta

import pytest

from tests.support.app import ScriptedExtractor
from twotier.models.basics import now
from twotier.models.extraction import FactProposal, MemoryProposal

KEY = "sk-ant-api03-" + "aZ3kQ9xP" * 6
QUIET_HOTELS = [
    "Likes quiet hotels",
    "Prefers quiet hotels",
    "Enjoys staying in quiet hotels",
    "Loves hotels that are quiet",
    "Is fond of calm, quiet hotels",
    "Wants a hotel that is quiet",
    "Likes peaceful hotels",
    "Quiet hotels are a favourite",
    "Favours hotels with little noise",
    "Tends to pick quiet hotels",
]


def reply(text):
    return {"role": "assistant", "content": text}


def remember(user, *texts, **fields):
    return user.post("/v1/memories", memories=[{"text": text, **fields} for text in texts])["ids"]


def recalled(user, query, session="new", **more):
    return [hit["text"] for hit in user.context(session, query, **more)["recalled"]]


def lines_with(word, context):
    return [line for line in context["system"].splitlines() if word in line]


@pytest.mark.parametrize("query", ["thanks!", "ok", "Hey, how are you?", "👍", "谢谢", "Merci !"])
def test_a_pleasantry_recalls_nothing_and_is_not_embedded(app, ada, query, monkeypatch):
    ada.record("old", "Thanks, the bees are ok.", reply("You are welcome!"), keep="transcript")
    ada.record("new", "Tell me about bees.", reply("Bees make honey."), keep="transcript")
    ada.ok("PUT", "/v1/facts/name", {"value": "Ada"})
    app.work()
    monkeypatch.setattr(app.services.embedder, "embed_query", None)

    context = ada.context("new", query)

    assert (context["recalled"], context["facts"]) == ([], {"name": "Ada"})
    assert len(context["messages"]) == 2


def test_top_k_caps_all_that_is_recalled_and_kinds_filter_it(app, ada, monkeypatch):
    remember(ada, "Keeps bees on the roof", "Sells honey from the bees", "Was stung by two bees")
    app.work()
    ada.record("other", "My bees swarmed in May.", "The car needs new tyres.")

    assert len(recalled(ada, "bees")) == 5
    assert [len(recalled(ada, "bees", top_k=n)) for n in (1, 2, 4)] == [1, 2, 4]
    assert len(recalled(ada, "bees", kinds=["memory"])) == 3
    monkeypatch.setattr(app.services.embedder, "embed_query", None)
    assert recalled(ada, "bees", top_k=0) == []


def test_without_top_k_a_list_can_have_many_more_than_ten_hits(app, ada):
    cities = "Oslo Lima Rome Kyiv Bern Riga Doha Baku Suva Apia Male Lome Graz Cork Pune Kobe"
    remember(ada, *(f"Has visited {city}" for city in cities.split()))
    app.work()

    assert len(recalled(ada, "List all the cities that I have visited.")) == 16


def test_a_thing_stands_once_though_it_is_a_fact_a_memory_a_message_and_a_reply(app, ada):
    ada.record("old", "I'm vegetarian.", reply("Great, I'll keep in mind that you're vegetarian!"))
    ada.record("older", "Hi, I'm vegetarian and I live in Lisbon.", reply("Noted, thanks!"))
    app.work()

    for query in ("what do I eat?", "Any vegetarian places in Lisbon?"):
        assert lines_with("vegetarian", ada.context("new", query)) == ["- diet: vegetarian"]


def test_a_message_shows_what_it_adds_to_the_fact_that_it_gave(app, ada):
    ada.record("old", "I'm vegetarian. Mushrooms, though, make me gag at dinner.")
    app.work()

    assert recalled(ada, "A vegetarian dinner with mushrooms?") == [
        "Mushrooms, though, make me gag at dinner."
    ]


def test_texts_that_differ_by_a_denial_a_number_or_an_order_are_not_repeats(app, ada):
    different = ["Drinks coffee at work", "Never drinks coffee at work", "Drinks 3 coffees at work"]
    different += ["Says Bo owes Cy a coffee", "Says Cy owes Bo a coffee"]
    remember(ada, *different)
    app.work()

    assert set(recalled(ada, "coffee")) >= set(different[1:])


def test_a_crowd_of_paraphrases_takes_one_place(app, ada):
    remember(ada, "Uses a wheelchair", "Likes hotels with a pool", "Plays the oboe", *QUIET_HOTELS)
    app.work()

    shown = recalled(ada, "book me a hotel")

    assert len(set(shown) & set(QUIET_HOTELS)) == 1
    assert set(shown) - set(QUIET_HOTELS) == {"Uses a wheelchair", "Likes hotels with a pool"}


def test_things_of_one_kind_are_no_crowd(app, ada):
    nuts = ["peanuts", "walnuts", "hazelnuts", "tree nuts", "cashew nuts"]
    remember(ada, *(f"The user is allergic to {nut}." for nut in nuts))
    app.work()

    assert len(recalled(ada, "Suggest a snack.")) == 5


def test_the_block_is_in_order_of_time_and_the_list_is_best_first(app, ada):
    ada.record(
        "old",
        {"role": "user", "content": "Bees need water.", "created_at": "2024-01-01T00:00:00Z"},
        {
            "role": "user",
            "content": "My queen bee is Beatrix.",
            "created_at": "2024-02-01T00:00:00Z",
        },
        keep="transcript",
    )
    app.work()

    context = ada.context("new", "Who is my queen bee?")

    assert context["recalled"][0]["text"] == "My queen bee is Beatrix."
    assert context["system"].index("water") < context["system"].index("Beatrix")


def test_the_assistants_pages_leave_room_for_the_users_own_words(app, ada):
    steps = [
        "weeding",
        "pruning",
        "mulching",
        "watering",
        "feeding",
        "staking",
        "sowing",
        "thinning",
        "potting",
    ]
    for step in steps:
        page = " ".join(f"For tomatoes, {step} rule {n} pays off in the garden." for n in range(60))
        ada.record(
            step, f"I tried {step} my tomatoes in the shade.", reply(page), keep="transcript"
        )
    app.work()

    hits = ada.context("new", "How should I grow tomatoes in my garden?")["recalled"]

    size = {role: sum(len(h["text"]) for h in hits if h["role"] == role) for role in ("assistant",)}
    assert sum(hit["role"] == "user" for hit in hits) == len(steps)
    assert 0 < size["assistant"] < 2000


def test_a_long_message_shows_the_sentences_that_matter(app, ada):
    filler = " ".join(f"Item {n} on the agenda ran over again." for n in range(40))
    ada.record("old", f"{filler} The vault code is heliotrope. {filler}", keep="transcript")
    app.work()

    context = ada.context("new", "What is the vault code?")

    [hit] = context["recalled"]
    assert "The vault code is heliotrope." in hit["text"]
    assert len(hit["text"]) < 200
    assert hit["text"] in context["system"]


def test_code_is_whole_and_keeps_its_brackets_and_lines(app, ada):
    body = [f"    if (a{n} < b && b > c) items.add(new Box<User>(a{n}));" for n in range(14)]
    code = "\n".join(["```java", "void refill() {", *body, "}", "```"])
    intro = "That took a while to work out. " * 12
    ada.record("old", reply(f"{intro}Here is refill:\n{code}\nEnjoy."), keep="transcript")
    app.work()

    system = ada.context("new", "Show me the refill method again")["system"]

    assert code.replace("\n", "\n  ") in system


def test_the_options_that_the_assistant_gave_are_found_in_a_later_session(app, ada):
    options = "Three names for your bakery:\n1. Crumb\n2. Rise and Shine\n3. Flour Power"
    ada.record("old", "What could I call my bakery?", reply(options), keep="transcript")
    app.work()

    for query in ("What bakery names did you suggest?", "what was the second one?"):
        context = ada.context("new", query)
        assert options in [hit["text"] for hit in context["recalled"]]
        assert lines_with("Three names", context)[0].count("assistant said") == 1


def test_advice_is_followed_by_what_the_user_chose_instead(app, ada):
    advice = reply("For the shop's database I would go with MongoDB, as it is flexible.")
    ada.record("old", "Which database?", advice, "No, we went with Postgres.", keep="transcript")
    app.work()

    system = ada.context("new", "Which database does the shop use?")["system"]

    assert system.index("assistant said) For the shop") < system.index("we went with Postgres")


def test_only_the_part_of_a_message_that_was_replaced_is_outdated(make_app):
    def script(request):
        [said] = [message for message in request.messages if message.is_new]
        city = "Oslo" if "Oslo" in said.text else "Bergen"
        return {"facts": [FactProposal(key="location", value=city, sources=[said.number])]}

    app = make_app(extractor=ScriptedExtractor(script))
    ada = app.user()
    for session, text in (("a", "I live in Oslo and have a dog"), ("b", "I moved to Bergen")):
        ada.say(text, session=session)
        app.work()

    [dog] = lines_with("dog", ada.context("new", "What should my dog eat?"))
    [oslo] = lines_with("Oslo", ada.context("new", "Do I live in Oslo?"))
    assert "outdated" not in dog
    assert "Oslo" not in dog
    assert "outdated" in oslo


def test_a_plan_whose_date_has_passed_is_past_and_not_outdated(make_app):
    ended = (now() - timedelta(days=20)).date()
    plan = MemoryProposal(text="Runs the Leeds marathon in spring", sources=[1], ends_on=ended)
    app = make_app(extractor=ScriptedExtractor(lambda request: {"memories": [plan]}))
    ada = app.user()
    ada.say("Marathon soon, wish me luck!", created_at=(now() - timedelta(days=30)).isoformat())
    app.work()

    context = ada.context("new", "How did my marathon go?")

    assert "now past) Runs the Leeds marathon" in context["system"]
    assert "outdated" not in context["system"]
    assert context["standing"] == []


def test_a_hit_names_its_newest_sources_and_counts_them_all(ada):
    ids = ada.record("old", *(f"Tea, take {n}" for n in range(12)), keep="transcript")["ids"]
    remember(ada, "Likes tea", sources=[{"session_id": "old", "message_id": id_} for id_ in ids])

    [hit] = ada.recall("tea", kinds=["memory"])

    assert (len(hit["sources"]), hit["source_count"]) == (10, 12)
    assert set(hit) >= {"id", "text"}
    assert not set(hit) & {"passage", "claims"}


@pytest.mark.parametrize("indexed_by_the_release", [False, True])
@pytest.mark.parametrize("is_read", [False, True])
def test_secrets_and_tool_results_stay_out_of_other_sessions(
    app, ada, is_read, indexed_by_the_release
):
    call = {"type": "tool_call", "id": "c1", "name": "order", "input": {"id": 7}}
    result = {"type": "tool_result", "id": "c1", "output": {"order": "late", "staff": "fraudster"}}
    ada.record(
        "old",
        f"My order API key is {KEY} and the order is late.",
        reply([call]),
        {"role": "user", "content": [result]},
        {"role": "tool", "content": "order flagged: fraudster"},
    )
    remember(ada, f"Tracks each order with {KEY}")
    if is_read:
        app.work()
    if indexed_by_the_release:
        app.sql(
            "UPDATE twotier.passages SET is_tool = NULL, redacted = NULL "
            "WHERE user_id = (SELECT id FROM twotier.users WHERE key = %s)",
            [ada.key],
        )

    context = str(ada.context("new", "Is my order late? Which API key? Any staff note?"))

    assert "order is late" in context
    assert KEY not in context
    assert "fraudster" not in context
    assert "fraudster" in str(ada.recall("fraudster"))


def test_an_app_can_opt_its_tool_results_back_in(make_app):
    ada = make_app(recall_tool_results=True).user()
    ada.record("old", {"role": "tool", "content": "Parcel 7 is in Ghent."})

    assert recalled(ada, "Where is parcel 7?") == ["Parcel 7 is in Ghent."]


def test_a_message_that_the_worker_gave_up_on_is_not_forced_into_every_context(app, ada):
    ada.say("The boiler is leaking.", session="old")
    assert recalled(ada, "Name a comet") == ["The boiler is leaking."]
    app.sql("UPDATE twotier.messages SET extraction = 'failed' WHERE text LIKE 'The boiler is le%'")

    assert recalled(ada, "Name a comet") == []
    assert recalled(ada, "Is the boiler fixed?") == ["The boiler is leaking."]


def test_this_week_brings_all_that_was_said_in_it_only_if_the_query_looks_back(app, ada):
    ada.record("old", "The plumber fixed the boiler.", keep="transcript")
    app.work()

    assert recalled(ada, "Which novel should I start this week?") == []
    assert recalled(ada, "What did I tell you this week?") == ["The plumber fixed the boiler."]


def test_advice_is_followed_by_a_choice_that_was_made_in_another_session(app, ada):
    advice = "For a newsletter tool I would use Buttondown, though Mailchimp has more templates."
    ada.record("old", "Which newsletter tool is good?", reply(advice), keep="transcript")
    ada.record("later", "In the end I chose Mailchimp.", keep="transcript")
    app.work()

    assert "In the end I chose Mailchimp." in recalled(ada, "What is my newsletter tool?")


def test_the_reply_to_a_request_is_found_though_the_request_is_no_question(app, ada):
    code = "```sh\nfind . -name '*.log' -mtime +30 -print -delete\n```"
    ada.record("old", "Write a command to tidy my server.", reply(code), keep="transcript")
    app.work()

    assert code in recalled(ada, "What was the command that you wrote to tidy my server?")


def test_last_time_passes_over_a_session_that_holds_only_a_greeting(app, ada):
    ada.record("old", "Help me plan a week of hiking in Madeira.", reply("Start at Pico Ruivo."))
    ada.record("later", "hi", reply("Hello! What would you like to do today?"))
    app.work()

    assert "Madeira" in ada.context("new", "What did we talk about last time?")["system"]
