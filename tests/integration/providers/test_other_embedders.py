"""Embeddings from Bedrock, and from servers that speak OpenAI's API."""

import math

import pytest

from tests.support.providers import TRICKLE, FakeBedrock, FakeOpenAI, Raw
from twotier.adapters.providers.table import EmbeddingModel
from twotier.errors import EmbedderUnavailable
from twotier.settings import Settings

AMPLE = 20
SMALL = "text-embedding-3-small"


@pytest.fixture
def server(provider):
    with FakeBedrock() if provider == "bedrock" else FakeOpenAI() as server:
        yield server


@pytest.fixture
def connect(provider, server):
    def connect(model=SMALL if provider == "openai" else None, dimensions=None, **others):
        given = {
            "embedding_provider": provider,
            "embedding_model": model,
            "embedding_dimensions": dimensions,
            "aws_region": "us-east-1",
            "aws_endpoint_url_bedrock_runtime": server.url,
            "openai_base_url": f"{server.url}/v1",
            "openai_api_key": FakeOpenAI.key,
        }
        return EmbeddingModel(Settings(**given | others))

    return connect


@pytest.mark.parametrize(
    ("provider", "model", "asked", "size"),
    [
        ("openai", SMALL, None, 1536),
        ("openai", SMALL, 8, 8),
        ("bedrock", None, None, 1024),
        ("bedrock", "amazon.titan-embed-text-v2:0", 256, 256),
        ("bedrock", "amazon.titan-embed-text-v1", 1536, 1536),
        ("bedrock", "cohere.embed-multilingual-v3", 1024, 1024),
        ("bedrock", "us.cohere.embed-v4:0", 256, 256),
    ],
)
def test_any_texts_come_back_in_order_as_unit_vectors(server, connect, model, asked, size):
    server.embed = lambda text, size: [len(text), 2] + [0] * (size - 2)
    count = 97 if model and "titan" not in model else 9
    texts = ["a" * n for n in range(1, count)] + ["", "猫" * 50_000, "hi \ud83d"]
    *numbered, _, _, last = connect(model, asked).embed_documents(texts, AMPLE)
    assert [2 * x / y for x, y, *_ in numbered] == pytest.approx(list(range(1, count)))
    assert (len(last), math.hypot(*last)) == (size, pytest.approx(1))


@pytest.mark.parametrize("provider", ["openai", "bedrock"])
def test_every_failure_is_the_embedder_being_unavailable(server, connect):
    embedder = connect()
    for outcome in (400, 403, 429, 503, Raw(b"<html>"), Raw(b"[1]"), Raw(b"{}"), TRICKLE):
        server.queue(outcome)
        with pytest.raises(EmbedderUnavailable):
            embedder.embed_query("tea", 0.1 if outcome == TRICKLE else AMPLE)
    with pytest.raises(EmbedderUnavailable, match="TWOTIER_EMBEDDING_MODEL"):
        connect("embed-retired").embed_query("tea", AMPLE)


@pytest.mark.parametrize("provider", ["bedrock"])
def test_bedrock_is_told_the_role_and_names_a_wrong_size_or_no_credentials(
    server, connect, monkeypatch
):
    cohere = connect("cohere.embed-multilingual-v3")
    cohere.embed_query("tea", AMPLE)
    cohere.embed_documents(["tea"], AMPLE)
    assert [r.body["input_type"] for r in server.requests] == ["search_query", "search_document"]
    with pytest.raises(EmbedderUnavailable, match="TWOTIER_EMBEDDING_DIMENSIONS"):
        connect(dimensions=768).embed_query("tea", AMPLE)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(EmbedderUnavailable, match="role"):
        connect().embed_query("tea", AMPLE)


@pytest.mark.parametrize("provider", ["openai"])
def test_a_small_model_of_one_size_on_a_server_with_low_limits(server, connect):
    server.models, server.refuses = ["intfloat/e5-small-v2"], ["dimensions"]
    server.dimensions, server.max_texts, server.max_characters = 384, 4, 500
    embedder = connect(*server.models, 384)
    assert len(embedder.embed_documents(["tea"] * 8 + ["tea " * 400], AMPLE)) == 9
    assert server.requests[-1].body["input"][0].startswith("passage: tea tea")
    embedder.embed_query("tea", AMPLE)
    assert server.requests[-1].body["input"] == ["query: tea"]
    with pytest.raises(EmbedderUnavailable, match="TWOTIER_EMBEDDING_DIMENSIONS to 384"):
        connect(*server.models, 768).embed_query("tea", AMPLE)
    server.dimensions = 4096
    with pytest.raises(EmbedderUnavailable, match="at most 3072"):
        connect(*server.models).embed_query("tea", AMPLE)


@pytest.mark.parametrize("provider", ["openai"])
@pytest.mark.parametrize("chat_url", [None, "http://127.0.0.1:1/v1"])
def test_the_chat_key_never_goes_to_another_server(server, connect, monkeypatch, chat_url):
    monkeypatch.setenv("OPENAI_API_KEY", "ambient")
    server.key = None
    apart = {"openai_base_url": chat_url, "embedding_base_url": f"{server.url}/v1"}
    connect(**apart).embed_query("tea", AMPLE)
    connect(**apart, embedding_api_key="own").embed_query("tea", AMPLE)
    connect(embedding_base_url=f"{server.url}/v1/").embed_query("tea", AMPLE)
    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent == [None, "Bearer own", f"Bearer {FakeOpenAI.key}"]
