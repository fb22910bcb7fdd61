import json
import math
import subprocess
import sys

import pytest

from tests.support.providers import TRICKLE, FakeGemini, Raw
from twotier.adapters.providers.table import EmbeddingModel
from twotier.errors import EmbedderUnavailable
from twotier.settings import Settings

AMPLE = 20
FAMILIES = ["gemini-embedding-2", "gemini-embedding-001"]


@pytest.fixture
def server():
    with FakeGemini() as server:
        yield server


def connect(server, model=FAMILIES[0], dimensions=8):
    return EmbeddingModel(
        Settings(
            gemini_api_key=server.key,
            google_gemini_base_url=server.url,
            embedding_model=model,
            embedding_dimensions=dimensions,
        )
    )


def sent(server):
    items = (item for request in server.requests for item in request.body["requests"])
    return [(item["content"]["parts"][0]["text"], item.get("taskType")) for item in items]


@pytest.mark.parametrize(
    ("model", "query", "document"),
    [
        (
            FAMILIES[0],
            ("task: search result | query: tea", None),
            ("title: none | text: tea", None),
        ),
        (FAMILIES[1], ("tea", "RETRIEVAL_QUERY"), ("tea", "RETRIEVAL_DOCUMENT")),
    ],
)
def test_each_family_is_told_the_task_in_its_own_way(server, model, query, document):
    embedder = connect(server, model)
    embedder.embed_query("tea", 2)
    embedder.embed_documents(["tea"], 2)
    assert sent(server) == [query, document]


@pytest.mark.parametrize("model", FAMILIES)
def test_many_texts_go_in_batches_and_come_back_in_order_as_unit_vectors(server, model):
    server.embed = lambda text, dimensions: [float(text), 2.0]
    vectors = connect(server, model, 2).embed_documents([str(n) for n in range(201)], AMPLE)
    assert [len(request.body["requests"]) for request in server.requests] == [100, 100, 1]
    assert [2 * x / y for x, y in vectors] == pytest.approx(list(range(201)))
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1] * 201)


@pytest.mark.parametrize("model", FAMILIES)
def test_long_text_in_any_script_is_cut_between_characters(server, model):
    texts = [letter * 100_000 for letter in "aя猫🐈"]
    assert len(connect(server, model).embed_documents(texts, AMPLE)) == 4
    for text, (cut, _) in zip(texts, sent(server), strict=True):
        assert cut.endswith(text[:400])


@pytest.mark.parametrize("model", FAMILIES)
def test_blank_or_broken_text_does_not_fail_its_batch(server, model):
    assert len(connect(server, model).embed_documents(["", " ", "hi \ud83d"], AMPLE)) == 3


def test_no_texts_need_no_call(server):
    assert connect(server).embed_documents([], AMPLE) == []
    assert server.requests == []


@pytest.mark.parametrize("vector", [[0.0] * 8, [math.nan] * 8, [math.inf] * 8, [1.0] * 7, []])
def test_an_unusable_vector_is_refused(server, vector):
    server.embed = lambda text, dimensions: vector
    with pytest.raises(EmbedderUnavailable):
        connect(server).embed_query("tea", AMPLE)


def test_one_vector_for_two_texts_is_refused(server):
    server.queue(Raw(json.dumps({"embeddings": [{"values": [1.0] * 8}]}).encode()))
    with pytest.raises(EmbedderUnavailable):
        connect(server).embed_documents(["tea", "coffee"], AMPLE)


@pytest.mark.parametrize("outcome", [400, 429, 503, Raw(b"<html>"), Raw(b"[1]"), TRICKLE])
def test_every_failure_is_the_embedder_being_unavailable(server, outcome):
    server.queue(outcome)
    with pytest.raises(EmbedderUnavailable):
        connect(server).embed_query("tea", 0.2)


def test_a_retired_model_names_its_setting(server):
    with pytest.raises(EmbedderUnavailable, match=r"retired.*TWOTIER_EMBEDDING_MODEL"):
        connect(server, "text-embedding-004").embed_query("tea", AMPLE)


def test_a_new_process_loads_only_the_sdk_that_it_uses(server):
    script = f"""
import sys
from twotier.adapters.providers.table import EmbeddingModel, LanguageModel
from twotier.handlers.auth.authenticator import Authenticator
from twotier.settings import Settings

def loaded():
    return [m for m in ("anthropic", "boto3", "google.genai", "jwt", "openai") if m in sys.modules]

settings = Settings(
    gemini_api_key="{server.key}", google_gemini_base_url="{server.url}", anthropic_api_key="a",
    openai_api_key="o", api_keys="k", jwt_issuer="{server.url}", jwt_audiences="app",
)
Authenticator(settings).authenticate({{"authorization": "Bearer k", "x-user-id": "ada"}})
embedder = EmbeddingModel(settings)
gemini = LanguageModel(settings.model_copy(update=dict(provider="gemini")), "g")
print(embedder.name, LanguageModel(settings, "c").name, gemini.name, loaded())
embedder.embed_query("tea", {AMPLE})
print(loaded())
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.splitlines() == ["gemini-embedding-2@768 c g []", "['google.genai']"]
