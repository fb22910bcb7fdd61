"""Some models find any two texts 0.9 alike. Search must give what it gives under any other."""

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
