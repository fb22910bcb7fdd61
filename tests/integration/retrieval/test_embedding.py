"""What the embedder is sent, and what it never is."""

import uuid
from contextlib import closing
from itertools import combinations

import numpy as np
import pytest

from tests.support.app import App
from twotier.core.extraction.embedding import UNRELATED_SENTENCES
from twotier.errors import EmbedderUnavailable
from twotier.models.jobs import Job


class RecordingEmbedder:
    """A model that no other test has used. It fails any call that holds the text `refuses`."""

    def __init__(self, embedder):
        self.name = f"recording-{uuid.uuid4()}"
        self.calls = []
        self.refuses = None
        self._embedder = embedder

    def embed_query(self, text, timeout_seconds):
        return self.embed_documents([text], timeout_seconds)[0]

    def embed_documents(self, texts, timeout_seconds):
        self.calls.append(list(texts))
        if self.refuses in texts:
            raise EmbedderUnavailable("The embedder is not answering.")
        return self._embedder.embed_documents(texts, timeout_seconds)

    @property
    def sent(self):
        return "\n".join(text for call in self.calls for text in call)


@pytest.fixture
def model(embedder):
    return RecordingEmbedder(embedder)


@pytest.fixture
def app(database_url, upstash, model):
    with closing(App(database_url, upstash, model)) as app:
        yield app


def baselines(app, model):
    query = "SELECT mean::real[], similarity FROM twotier.baselines WHERE model = %s"
    return app.sql(query, [model.name])


def test_a_model_is_measured_once_for_all_users(app, model, embedder):
    for text in ("Hello.", "Good morning."):
        app.user().say(text)
        app.work()
    assert model.calls == [list(UNRELATED_SENTENCES), ["Hello."], ["Good morning."]]
    vectors = np.array(embedder.embed_documents(UNRELATED_SENTENCES, 1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    [(mean, similarity)] = baselines(app, model)
    assert mean == pytest.approx(vectors.mean(axis=0), abs=1e-3)
    pairs = [a @ b for a, b in combinations(vectors, 2)]
    assert similarity == pytest.approx(np.mean(pairs), abs=1e-3)


def test_the_first_job_measures_the_model_though_it_has_nothing_to_embed(app, model):
    app.queue.send(Job(user=app.user().key))
    app.work()
    assert len(baselines(app, model)) == 1


def test_a_baseline_that_fails_holds_up_nothing_and_is_measured_by_the_next_job(app, model):
    ada = app.user()
    model.refuses = UNRELATED_SENTENCES[0]
    ada.say("I live in Bergen.")
    app.work()
    assert app.services.vectors.missing(ada.key, model.name, 10) == []
    assert (ada.facts(), baselines(app, model)) == ({"location": "Bergen"}, [])
    model.refuses = None
    ada.say("Hello.")
    app.work()
    assert len(baselines(app, model)) == 1
