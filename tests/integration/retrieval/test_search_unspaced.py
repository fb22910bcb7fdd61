"""Text without spaces has an index of its own, which must rank exactly as postings do."""

import random

import pytest

from tests.support.indexed import Indexed, services_on
from twotier.adapters.postgres.search import index
from twotier.models.basics import now

LETTERS = "猫狗我的喜欢北京東すしがきねこ고양이แมว🐈𠮷， a"


@pytest.fixture(scope="module")
def services(database_url, embedder):
    yield from services_on(database_url, embedder)


def rows(user, query):
    return user.run(lambda db, user_id: db.execute(query, [user_id]).fetchall())


def test_scores_are_the_same_whichever_index_holds_a_passage(services, monkeypatch):
    dice = random.Random(7)
    texts = ["".join(dice.choices(LETTERS, k=dice.choice([3, 12, 800]))) + "。" for _ in range(40)]
    new, mixed, old = (Indexed(services) for _ in range(3))
    at = now()
    new.say(*texts, at=at)
    mixed.say(*texts[:20], session="s", at=at)
    monkeypatch.setattr(index, "_FIRST_UNSPACED_LETTER", "\U0010ffff")  # as the last release did
    mixed.say(*texts[20:], session="s", at=at)
    old.say(*texts, at=at)

    postings = "SELECT term FROM twotier.postings WHERE user_id = %s"
    assert len(rows(new, postings)) * 20 < len(rows(old, postings))
    for query in ["猫", "北京", "ねこがすき", "고양이", "แมว", "🐈", "𠮷 a"]:
        scores = [
            [(hit.text, pytest.approx(hit.score)) for hit in user.hits(query, vector=None)]
            for user in (new, mixed, old)
        ]
        assert scores[0] == scores[1] == scores[2]


def test_the_salt_of_a_users_keys_goes_when_they_are_forgotten(services):
    ada = Indexed(services)
    salts = "SELECT DISTINCT salt FROM twotier.passages WHERE user_id = %s AND salt IS NOT NULL"
    for text in ("Hello.", "我有一只猫", "Hello again.", "猫很可爱"):
        ada.say(text)
    [before] = rows(ada, salts)
    ada.forget()
    ada.say("我有一只狗", "Hello.")
    assert rows(ada, salts) != [before]
    assert ada.found("狗", vector=None)[0] == "我有一只狗"
