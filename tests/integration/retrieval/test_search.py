"""What recall finds, and in which order."""

from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

import psycopg
import pytest

from tests.support.indexed import SMALL_TALK, Indexed, services_on
from twotier.models.basics import now
from twotier.models.memories import Source

MAY_8 = datetime(2023, 5, 8, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def services(database_url, embedder):
    yield from services_on(database_url, embedder)


@pytest.fixture
def ada(services):
    return Indexed(services)


IN_ANY_SCRIPT = {
    "What did I buy?": "I bought two kayaks.",
    "cafe": "Mon CAFÉ préféré a fermé.",
    "Wohnungen": "Meine Wohnung ist klein.",
    "собака": "Я гуляю с собаками.",
    "θάλασσας": "Αγαπώ τη θάλασσα.",
    "كتاب": "قرأت الكتاب أمس",
    "שלום": "שָׁלוֹם לכולם",
    "किताब": "मुझे किताबें पसंद हैं",
    "猫叫什么名字": "我家的猫三岁了",
    "ラーメン": "昨夜ラーメンを食べました",
    "서울": "저는 서울에서 살아요",
    "กาแฟ": "ฉันชอบดื่มกาแฟตอนเช้า",
    "ORD-99172": "The parcel is ord-99172.",
    "🍕": "Friday means 🍕🍕",
}


def test_keywords_work_in_any_script_with_the_embedder_down(ada):
    for text in IN_ANY_SCRIPT.values():
        ada.say(text)
    ada.say(*SMALL_TALK)
    assert {query: ada.found(query, vector=None)[0] for query in IN_ANY_SCRIPT} == IN_ANY_SCRIPT


def test_meaning_finds_what_shares_no_word(ada):
    ada.say("Our puppy chewed the sofa.", *SMALL_TALK)
    ada.embed()
    assert ada.found("Do I own a dog?")[0] == "Our puppy chewed the sofa."


def test_what_has_no_vector_yet_beats_weaker_matches_that_have_one(ada):
    ada.say(*SMALL_TALK, "Canoes are lovely.", "I like paddling on the lake.")
    ada.embed()
    ada.say("My kayak is called Otter.")
    assert ada.found("What is my kayak called?")[0] == "My kayak is called Otter."


@pytest.mark.parametrize("fields", [{}, {"vector": None}, {"vector": [0.0] * 384}])
@pytest.mark.parametrize(
    "query", ["zymurgy", "", "the", "'\\ %s & | :* \"", "猫 " * 50_000], ids=len
)
def test_there_are_as_many_hits_as_exist_whatever_is_asked(ada, query, fields):
    ada.say("Tea, please.", "Coffee is bitter.")
    ada.embed()
    ada.remember("Likes tea.", sources=ada.say("I like tea. " * 100))
    assert len(ada.hits(query, **fields)) == 4
    assert len(ada.hits(query, top_k=3, **fields)) == 3


def test_an_unknown_user_has_no_hits(ada):
    assert ada.hits("anything") == []


def test_a_small_user_is_not_drowned_by_a_large_one_with_closer_rows(services, ada):
    crowd = Indexed(services)
    crowd.say(*(f"tea {n}" for n in range(5000)))
    crowd.embed(lambda text: [1, int(text[4:]) / 1e4, 0.1], "tiny")
    ada.say("one", "two", "three")
    ada.embed(lambda text: [-1, 1, 1], "tiny")
    asked = {"model": "tiny", "vector": [1, 0, 0.1], "top_k": 100}
    assert sorted(ada.found("tea", **asked)) == ["one", "three", "two"]
    assert len(crowd.found("tea", **asked)) == 100
    assert crowd.found("tea 17", **asked)[0] == "tea 17"


def test_a_long_message_is_one_hit_that_shows_the_part_that_matched(ada):
    filler = " ".join(SMALL_TALK * 50)
    [source] = ada.say(f"{filler} 🙂 The vault code is heliotrope. {filler}")
    [hit] = ada.hits("vault code", vector=None)
    assert "The vault code is heliotrope." in hit.text
    assert len(hit.text) <= 700
    assert hit.sources == [source]


def test_a_long_message_that_matches_throughout_leaves_room_for_others(ada):
    ada.say("I sold my kayak.")
    ada.say("Keep the kayak and its paddle dry. " * 2800)
    ada.say(*SMALL_TALK)
    assert "I sold my kayak." in ada.found("kayak paddle", vector=None, top_k=2)


def test_a_common_word_still_finds_an_old_message_if_it_is_all_there_is(ada):
    ada.say("Tea at last.", at=MAY_8)
    ada.say("Coffee.", at=MAY_8)
    ada.say(*["More tea."] * 300)
    assert ada.found("tea", vector=None, until=MAY_8) == ["Tea at last.", "Coffee."]


def test_a_long_query_is_read_at_its_end(ada):
    ada.say("My kayak is red.", *SMALL_TALK)
    query = " ".join(f"w{n}" for n in range(14_000)) + " And my kayak?"
    assert ada.found(query, vector=None)[0] == "My kayak is red."


@pytest.mark.parametrize("when", ["on 8 May 2023", "in May", "last month", "2023年5月8日"])
def test_a_date_in_the_query_picks_among_like_messages(ada, when):
    for dish, days in [("soup", -40), ("pasta", 0), ("curry", 40)]:
        ada.say(f"I cooked {dish}.", at=MAY_8 + timedelta(days=days))
    ada.embed()
    asked_at = MAY_8 + timedelta(days=45)
    assert ada.found(f"What did I cook {when}?", asked_at=asked_at)[0] == "I cooked pasta."


def test_yesterday_is_the_askers_own(ada):
    ada.say("Late in Tokyo.", at=datetime(2023, 5, 7, 14, tzinfo=UTC))
    ada.say("Early in Tokyo, a day on.", at=datetime(2023, 5, 7, 16, tzinfo=UTC))
    asked_at = datetime(2023, 5, 8, 9, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert ada.found("yesterday", vector=None, asked_at=asked_at)[0] == "Late in Tokyo."


def test_a_day_that_a_message_speaks_of_counts(ada):
    ada.say("The dentist is tomorrow.", at=MAY_8 - timedelta(days=1))
    ada.say("The dentist was kind.", at=MAY_8 - timedelta(hours=13))
    assert ada.found("What is on today?", vector=None, asked_at=MAY_8)[0].endswith("tomorrow.")


def test_naming_a_speaker_favours_their_own_words(ada):
    ada.say("I play the cello.", name="Bo")
    ada.say("Bo, I play the oboe.", name="Cy")
    ada.embed()
    assert [hit.name for hit in ada.hits("What does Bo play?")] == ["Bo", "Cy"]


def test_a_statement_outranks_a_question_with_the_same_words(ada):
    ada.say("The ferry leaves at noon.", *SMALL_TALK, "The ferry leaves at noon?")
    assert ada.found("ferry times", vector=None)[0] == "The ferry leaves at noon."


def test_a_reply_is_found_through_its_question(ada):
    ada.say("Which city will you study in?", "Galway!")
    ada.say(*SMALL_TALK)
    assert "Galway!" in ada.found("the city where I study", vector=None, top_k=2)


def test_a_question_asked_again_and_again_does_not_crowd_out_its_answer(ada):
    ada.say("My cat is Miso.")
    ada.say(*["What is my cat's name?", "Let me check."] * 300)
    ada.embed(cache(lambda text: ada.query(text).vector))
    assert ada.found("what is my cat's name")[0] == "My cat is Miso."


def test_a_memory_goes_before_other_matches_and_its_own_source_after_them(ada):
    ada.remember("Owns a red kayak.", sources=ada.say("I own a red kayak."))
    ada.say("My brother owns a kayak.")
    assert ada.hits("red kayak", vector=None)[0].kind == "memory"
    assert ada.found("kayak", vector=None)[2] == "I own a red kayak."


def test_a_hit_keeps_its_id_its_offset_and_sources_that_are_not_stored(ada):
    said_at = datetime(1969, 5, 8, 1, 2, 3, 456789, timezone(timedelta(hours=5, minutes=30)))
    source = Source(session_id="elsewhere", message_id="m1")
    memory_id = ada.remember("Likes tea.", said_at=said_at, sources=[source])
    [hit] = ada.hits("tea")
    assert (hit.id, hit.sources, hit.outdated) == (memory_id, [source], False)
    assert hit.said_at.isoformat() == said_at.isoformat()


def test_a_replaced_memory_is_no_hit_and_its_message_is_outdated_and_lower(ada):
    ada.say("I work at Birch.")
    ada.replace(ada.remember("Works at Acme.", sources=ada.say("I work at Acme.")))
    assert [(hit.text, hit.outdated) for hit in ada.hits("work", vector=None)] == [
        ("I work at Birch.", False),
        ("I work at Acme.", True),
    ]


def test_a_memory_that_has_ended_is_an_outdated_hit(ada):
    sources = ada.say("I am in Rome this week.", at=MAY_8)
    ada.remember("Is in Rome.", sources=sources, ends_at=MAY_8 + timedelta(days=7))
    assert [hit.outdated for hit in ada.hits("Rome")] == [True, True]


def test_filters_apply_before_the_best_are_chosen(ada):
    ada.say("An old note.", at=MAY_8)
    ada.remember("A memory.")
    ada.say(*(f"tea {n}" for n in range(400)))
    ada.embed(lambda text: [1, 1] if "tea" in text else [-1, -1], "tiny")
    asked = {"model": "tiny", "vector": [1, 1]}
    assert ada.found("tea", since=MAY_8, until=MAY_8, **asked) == ["An old note."]
    assert ada.found("tea", kinds=["memory"], **asked) == ["A memory."]
    assert ada.found("tea", since=now(), **asked) == []


def test_a_memory_that_is_said_again_moves_to_its_new_time(ada):
    ada.remember("Likes tea.", said_at=MAY_8)
    ada.remember("Likes tea.")
    assert ada.found("tea", until=MAY_8) == []
    assert ada.found("tea", since=MAY_8 + timedelta(days=1)) == ["Likes tea."]


def test_a_recall_and_a_contexts_search_are_one_statement_each(ada, monkeypatch):
    ada.say("I like tea.", session="s")
    sent, execute = [], psycopg.Cursor.execute
    monkeypatch.setattr(
        psycopg.Cursor, "execute", lambda *args, **kw: sent.append(args[1]) or execute(*args, **kw)
    )
    ada.hits("tea yesterday")
    ada.search_for_context("what about that?", "s")
    assert len(sent) == 2


@pytest.mark.parametrize(
    ("query", "match", "others"),
    [
        ("猫", "我的猫叫小白", ["好的", "谢谢", "再见", "晚安", "辛苦了", "没问题", "哈哈", "嗯"]),
        ("🍕", "we had 🍕 at the party", ["👍", "😂", "🎉", "❤️", "🙏", "😅", "🔥", "👀"]),
    ],
)
def test_the_local_model_does_not_take_all_that_it_cannot_read_for_alike(ada, query, match, others):
    for text in (match, *others):
        ada.say(text)
    ada.embed()
    assert ada.found(query)[0] == match
