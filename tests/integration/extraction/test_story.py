"""The main job, with the Anthropic and Gemini SDKs talking to loopback servers over real SQS."""

import pytest

from tests.support.app import lambda_context
from tests.support.providers import FakeAnthropic, FakeGemini
from twotier.handlers import extract

INTRODUCTION = "Hi, I'm Ada. I'm vegetarian and I live in Lisbon."


def extraction(system, user, schema):
    learned = {"name": "Ada", "diet": "vegetarian", "location": "Lisbon"} if "Ada" in user else {}
    cited = {"sources": [1], "ends_on": None}
    return {
        "reason": "An introduction.",
        "facts": [{"key": key, "value": value, **cited} for key, value in learned.items()],
        "memories": [
            {
                "text": f"Their {key} is {value}.",
                "replaces": None,
                "replaces_proposal": None,
                "fact": key,
                **cited,
            }
            for key, value in learned.items()
        ],
        "summary": None,
    }


def run_worker(app, sqs, queue_url):
    names = {"MessageSystemAttributeNames": ["All"], "MaxNumberOfMessages": 10}
    received = sqs.call("ReceiveMessage", QueueUrl=queue_url, **names)["Messages"]
    records = [
        {
            "messageId": message["MessageId"],
            "receiptHandle": message["ReceiptHandle"],
            "body": message["Body"],
            "attributes": message["Attributes"],
        }
        for message in received
    ]
    assert "Ada" not in str(records), "a job names a user, and holds no text"
    return extract.create_handler(app.services)({"Records": records}, lambda_context())


@pytest.mark.parametrize("provider", ["anthropic", "bedrock", "gemini"])
def test_a_new_session_knows_the_user_until_they_are_forgotten(make_app, sqs, provider):
    prompts = []

    def chat(system, messages):
        prompts.append((system, messages))
        return "Noted."

    queue_url, _ = sqs.create_queues()
    with FakeAnthropic(chat, extraction) as claude, FakeGemini(chat, extraction) as gemini:
        app = make_app(
            **dict.fromkeys(["embedder", "chat_model", "extractor", "queue"]),
            provider=provider,
            anthropic_api_key=claude.key,
            anthropic_base_url=claude.url,
            anthropic_bedrock_base_url=claude.url,
            gemini_api_key=gemini.key,
            google_gemini_base_url=gemini.url,
            queue_url=queue_url,
            aws_region="us-east-1",
            aws_endpoint_url_sqs=sqs.url,
            queue_timeout_seconds=10,
        )
        ada = app.user()

        first = ada.post("/v1/chat", session_id="monday", message=INTRODUCTION)
        assert (first["reply"], first["degraded"]) == ("Noted.", [])
        assert ada.facts() == {}, "the request does not wait for extraction"

        assert run_worker(app, sqs, queue_url) == {"batchItemFailures": []}
        assert ada.me()["pending"] == 0

        ada.post("/v1/chat", session_id="friday", message="Suggest a dinner place for me tonight.")
        system, messages = prompts[-1]
        for line in ("- name: Ada", "- diet: vegetarian", "- location: Lisbon"):
            assert line in system
        assert messages == [{"role": "user", "text": "Suggest a dinner place for me tonight."}]

        deleted = ada.delete("/v1/me")

    assert deleted == {"sessions": 2, "messages": 4, "memories": 3, "facts": 3}
    assert set(ada.me().values()) == {0}
    assert app.redis_keys(ada) == [f"twotier:{ada.key}:fence"]
