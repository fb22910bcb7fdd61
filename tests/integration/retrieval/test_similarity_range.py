"""Some models find any two texts 0.9 alike. Search must give what it gives under any other."""

from types import SimpleNamespace

import pytest

from tests.support.indexed import SMALL_TALK, Indexed, services_on
from twotier.core.extraction.embedding import UNRELATED_SENTENCES


@pytest.fixture(scope="module")
def services(database_url, embedder):
    yield from services_on(database_url, embedder)


def test_a_narrow_range_of_similarities_changes_neither_scores_nor_what_is_left_out(services):
    ada = Indexed(services)
    for text in ("I'm vegetarian.", "My place is a mess.", *SMALL_TALK):
        ada.say(text)

    def results(model, shared):
        def embed(text):
            """Turns a similarity s into shared + (1 - shared) * s."""
            own = services.embedder.embed_query(text, 1)
            return [shared**0.5, *((1 - shared) ** 0.5 * value for value in own)]

        def asked(text):
            return {"text": text, "model": model, "vector": embed(text)}

        services.vectors.save_baseline(model, [embed(text) for text in UNRELATED_SENTENCES])
        ada.embed(embed, model)
        dinner = asked("Suggest a dinner place for me.")
        assert ada.found_for_context(**asked("How do volcanoes erupt?")) == []
        return [hit.score for hit in ada.hits(**dinner)], ada.found_for_context(**dinner)

    (scores, kept), (narrow_scores, narrow_kept) = results("wide", 0), results("narrow", 0.9)
    assert narrow_scores == pytest.approx(scores, abs=0.02)
    assert narrow_kept == kept
    assert "I'm vegetarian." in kept


def test_a_passage_that_is_close_to_every_query_is_not_relevant_to_every_query(make_app, embedder):
    """As under E5, queries lean one way, and long passages lean that way too."""

    def embed(text, lean):
        return [lean, *((1 - lean**2) ** 0.5 * value for value in embedder.embed_query(text, 1))]

    model = SimpleNamespace(
        name="leaning",
        embed_query=lambda text, _: embed(text, 0.6),
        embed_documents=lambda texts, _: [embed(t, 0.6 * (len(t) > 60)) for t in texts],
    )
    app = make_app(embedder=model)
    ada, said = app.user(), "I stopped eating meat and fish years ago, and I cook most evenings."
    ada.record("s", said, keep="transcript")
    app.work()
    assert ada.context("new", "How do volcanoes erupt?")["recalled"] == []
    assert [hit["text"] for hit in ada.context("new", "A dinner recipe?")["recalled"]] == [said]
