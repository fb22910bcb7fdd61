import hashlib
from uuid import uuid4

import httpx
import pytest
from upstash_ratelimit import FixedWindow, Ratelimit
from upstash_redis import Redis
from upstash_redis.errors import UpstashError

from twotier.local.stores.upstash import run_upstash

LOCKING = "#!lua flags=allow-key-locking\n"


@pytest.fixture(scope="module")
def redis(upstash):
    with Redis(upstash.url, upstash.token, rest_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def rest(upstash):
    headers = {"Authorization": f"Bearer {upstash.token}"}
    with httpx.Client(base_url=upstash.url, headers=headers) as client:
        yield client


@pytest.fixture
def key():
    return uuid4().hex


def test_the_sdk_gets_back_what_it_stored(redis, upstash, key):
    values = ["olá 世界\r\n", "OK", ""]
    assert redis.rpush(key, *values) == 3
    assert redis.lrange(key, 0, -1) == upstash.command("LRANGE", key, 0, -1) == values
    assert redis.get(f"{key}:missing") is None


@pytest.mark.parametrize("path", ["/pipeline", "/multi-exec"])
def test_a_failing_command_does_not_stop_its_batch(rest, key, path):
    first, second, third = rest.post(
        path, json=[["SET", key, "a"], ["INCR", key], ["GET", key]]
    ).json()
    assert (first, third) == ({"result": "OK"}, {"result": "a"})
    assert "not an integer" in second["error"]


def test_a_transaction_with_an_unknown_command_is_refused_whole(rest, upstash, key):
    response = rest.post("/multi-exec", json=[["SET", key, "a"], ["NOPE"]])
    assert response.status_code == 400
    assert "unknown command" in response.json()["error"]
    assert upstash.command("EXISTS", key) == 0


@pytest.mark.parametrize("body", [b"{", b"[]", b'["GET", null]', b'["WATCH", "k"]', b'["GET"]'])
def test_a_bad_command_is_a_400(rest, body):
    response = rest.post("/", content=body)
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_a_name_with_a_space_is_not_taken_for_two_words(rest):
    assert rest.post("/", json=["SELECT 1"]).status_code == 400


def test_a_wrong_token_or_method_is_refused(rest):
    assert rest.post("/", json=["PING"], headers={"Authorization": "Bearer x"}).status_code == 401
    assert rest.delete("/").status_code == 405


def test_a_key_locking_script_may_touch_only_its_declared_keys(redis, upstash, key):
    script = LOCKING + "return redis.call('MSET', KEYS[1], 1, ARGV[1], 2)"
    with pytest.raises(UpstashError, match=f"Key was: {key}:other"):
        redis.eval(script, keys=[key], args=[f"{key}:other"])
    assert upstash.command("EXISTS", key, f"{key}:other") == 0
    assert redis.eval(script, keys=[key, f"{key}:other"], args=[f"{key}:other"]) == "OK"
    assert redis.eval("return redis.call('GET', ARGV[1])", args=[key]) == "1"


def test_a_key_locking_script_keeps_its_own_digest(redis, key):
    script = LOCKING + f"redis.call('TIME') return redis.call('INCR', KEYS[1]) -- {key}"
    digest = hashlib.sha1(script.encode()).hexdigest()
    with pytest.raises(UpstashError, match="NOSCRIPT"):
        redis.evalsha(digest, keys=[key])
    assert redis.script_load(script) == digest
    assert redis.evalsha(digest, keys=[key]) == 1


def test_the_rate_limit_sdk_runs(redis, key):
    limiter = Ratelimit(redis, FixedWindow(max_requests=2, window=1000, unit="d"))
    assert [limiter.limit(key).allowed for _ in range(3)] == [True, True, False]


def test_commands_are_counted_as_upstash_bills_them(redis, upstash, key):
    trips, billed = upstash.round_trips, upstash.billed_commands
    redis.multi().set(key, 1).incr(key).exec()
    redis.eval(LOCKING + "redis.call('INCR', KEYS[1]) redis.call('GET', KEYS[1])", keys=[key])
    upstash.command("GET", key)
    assert (upstash.round_trips - trips, upstash.billed_commands - billed) == (2, 5)


def test_a_snapshot_is_loaded_once_so_that_a_crash_brings_nothing_back(tmp_path):
    with run_upstash(tmp_path) as first:
        first.command("SET", "cat", "Miso")
    with run_upstash(tmp_path) as second:
        assert second.command("GET", "cat") == "Miso"
        second.command("DEL", "cat")
        with pytest.raises(ConnectionError):
            second.command("SHUTDOWN", "NOSAVE")
    with run_upstash(tmp_path) as third:
        assert third.command("GET", "cat") is None
