import math
from concurrent.futures import ThreadPoolExecutor

import boto3
import psycopg
import pytest


def test_a_new_database_is_utf8_and_has_pgvector(postgres_server):
    with psycopg.connect(postgres_server.create_database()) as db:
        db.execute("CREATE EXTENSION vector")
        row = db.execute("SELECT lower('ÉÖЖ'), '[1,0]'::halfvec <=> '[0,1]'").fetchone()
    assert row == ("éöж", 1)


@pytest.mark.unpooled("the pooler would answer in place of Postgres")
def test_postgres_wants_its_password(database_url):
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(database_url, password="wrong")


def test_vectors_are_unit_length_and_do_not_depend_on_their_batch(embedder):
    texts = ["I am vegetarian.", "", "train " * 20_000]
    vectors = embedder.embed_documents(texts, 1)
    assert vectors == [embedder.embed_query(text, 1) for text in texts]
    assert [math.hypot(*vector) for vector in vectors] == pytest.approx([1, 1, 1], abs=1e-5)


def test_related_texts_are_nearer_than_unrelated_ones(embedder):
    query = embedder.embed_query("What should I eat?", 1)
    food, tyre = embedder.embed_documents(["I love pasta.", "My bicycle has a flat tyre."], 1)
    assert math.dist(query, food) < math.dist(query, tyre)


def send(client, queue, body, group="ada"):
    client.send_message(
        QueueUrl=queue, MessageBody=body, MessageGroupId=group, MessageDeduplicationId=body
    )


def test_a_long_poll_gets_a_groups_next_message_once_the_last_is_deleted(sqs):
    client = boto3.client("sqs", endpoint_url=sqs.url)
    queue, _ = sqs.create_queues()
    send(client, queue, "one")
    [first] = client.receive_message(QueueUrl=queue, WaitTimeSeconds=1)["Messages"]
    send(client, queue, "two")
    assert not sqs.call("ReceiveMessage", QueueUrl=queue).get("Messages")
    with ThreadPoolExecutor() as pool:
        poll = pool.submit(client.receive_message, QueueUrl=queue, WaitTimeSeconds=10)
        client.delete_message(QueueUrl=queue, ReceiptHandle=first["ReceiptHandle"])
        assert [message["Body"] for message in poll.result()["Messages"]] == ["two"]


def test_a_message_that_keeps_failing_is_dead_lettered(sqs):
    client = boto3.client("sqs", endpoint_url=sqs.url)
    queue, dead = sqs.create_queues(max_receives=2)
    send(client, queue, "poison")
    for _ in range(2):
        [message] = client.receive_message(QueueUrl=queue, WaitTimeSeconds=1)["Messages"]
        client.change_message_visibility(
            QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"], VisibilityTimeout=0
        )
    assert not client.receive_message(QueueUrl=queue, WaitTimeSeconds=1).get("Messages")
    assert sqs.call("ReceiveMessage", QueueUrl=dead)["Messages"][0]["Body"] == "poison"


def test_sqs_errors_reach_the_sdk_by_name(sqs):
    client = boto3.client("sqs", endpoint_url=sqs.url)
    with pytest.raises(client.exceptions.QueueDoesNotExist):
        send(client, f"{sqs.url}/123456789012/missing.fifo", "lost")
