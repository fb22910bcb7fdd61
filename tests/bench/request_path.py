"""The API handler with the real SDKs: a warm context, a cold one, and what a turn asks of Redis."""

import compileall
import json
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median

import numpy as np

import twotier
from tests.bench.baselines import PEER, Cosine, Mem0, OpenAiEmbeddings, peer_environment
from tests.bench.population import make_user
from tests.bench.product import Product
from tests.bench.report import at_most, progress, table
from tests.bench.wire import Wire
from tests.support.app import KEY, http_event
from tests.support.providers import FakeGemini
from twotier.local.aws.environment import handler_environment
from twotier.local.aws.sqs import run_sqs
from twotier.local.stores.upstash import run_upstash

_DELAY_SECONDS = 0.02
_DELAYED = ("DATABASE_URL", "UPSTASH_REDIS_REST_URL", "GOOGLE_GEMINI_BASE_URL")
_MODEL = "gemini-embedding-2@768"
_WARM_CALLS, _COLD_STARTS = 100, 7


def measure(bench):
    def embed(text):  # as wide as Gemini's, with the local model's angles
        return np.tile(bench.embed(text), 2) / np.sqrt(2)

    user = make_user("ada", bench.conversations, 1_000)
    url = bench.postgres.create_database()
    with ExitStack() as stack:
        progress("Loading a user with 1,000 rows")
        product = stack.enter_context(closing(Product(url, embed, _MODEL)))
        cosine = stack.enter_context(closing(Cosine(url, bench.embed)))
        for rows in user.sessions:
            product.add(user.id, rows)
            cosine.add([(user.id, rows)])
        Mem0(bench.peer_python, bench.folder, url, cosine).close()
        for question in user.questions:
            bench.embed(question)
        upstash, variables = _services(stack, bench.folder, url, embed)
        rows = [
            *_redis(bench, variables, user, upstash),
            *_warm(bench, variables, user),
            *_cold(bench, variables, user),
        ]
    return {"request-path": table(["Measure", "Result", "Target"], rows)}, None


def _services(stack, folder, url, embed):
    upstash, sqs = stack.enter_context(run_upstash(folder)), stack.enter_context(run_sqs())
    gemini = stack.enter_context(FakeGemini(embed=lambda text, _: embed(text).tolist()))
    return upstash, {
        "DATABASE_URL": url,
        "UPSTASH_REDIS_REST_URL": upstash.url,
        "UPSTASH_REDIS_REST_TOKEN": upstash.token,
        "GEMINI_API_KEY": gemini.key,
        "GOOGLE_GEMINI_BASE_URL": gemini.url,
        "ANTHROPIC_API_KEY": "unused",
        "ANTHROPIC_BASE_URL": gemini.url,
        "AWS_ENDPOINT_URL_SQS": sqs.url,
        "TWOTIER_QUEUE_URL": sqs.create_queues()[0],
        "TWOTIER_API_KEYS": KEY,
    }


@contextmanager
def _function(bench, variables):
    """Gives a way to call a new handler process, and its id."""
    reading, writing = os.pipe()
    with (
        subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("function.py"), str(writing)],
            env=handler_environment(variables, bench.folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[writing],
            text=True,
        ) as process,
        os.fdopen(reading) as answers,
    ):
        os.close(writing)

        def call(asked):
            print(json.dumps(asked), file=process.stdin, flush=True)
            answer = json.loads(answers.readline())
            if reply := answer["reply"]:
                assert reply["statusCode"] == 200, reply
                assert not json.loads(reply["body"])["degraded"], reply
            return answer

        yield call, process.pid


def _post(user, path, **body):
    return http_event("POST", path, body, {"authorization": f"Bearer {KEY}", "x-user-id": user.id})


def _context(user, n):
    query = user.questions[n % len(user.questions)]
    return _post(user, "/v1/context", session_id="now", query=query)


def _record(user, n):
    said = [row.text for rows in user.sessions for row in rows if row.speaker][2 * n : 2 * n + 2]
    messages = [{"role": r, "content": t} for r, t in zip(("user", "assistant"), said, strict=True)]
    return _post(user, "/v1/sessions/now/messages", messages=messages)


def _redis(bench, variables, user, upstash):
    """Counted once the window is full, so that each turn also has to trim it."""
    with _function(bench, variables) as (call, _):
        for n in range(12):
            trips, commands = upstash.round_trips, upstash.billed_commands
            call(_context(user, n))
            call(_record(user, n))
    trips, commands = upstash.round_trips - trips, upstash.billed_commands - commands
    yield ["Redis round trips, context and record", *at_most(trips, 2, "{}")]
    yield ["Redis commands billed, context and record", *at_most(commands, 10, "{}")]


def _warm(bench, variables, user):
    progress("Timing contexts behind slow links")
    with ExitStack() as stack:
        slow = {n: stack.enter_context(Wire(variables[n], _DELAY_SECONDS)).url for n in _DELAYED}
        call, _ = stack.enter_context(_function(bench, variables | slow))
        pairs = [
            (call(_context(user, n))["seconds"], call(user.questions[0])["seconds"])
            for n in range(_WARM_CALLS)
        ]
    context, floor = (1000 * median(seconds) for seconds in zip(*pairs, strict=True))
    name = f"`/v1/context` / its floor ({context:.1f} ms / {floor:.1f} ms)"
    yield [name, *at_most(context / floor, 1.2)]


def _cold(bench, variables, user):
    progress("Timing cold starts")
    # As in the bundle. pip has compiled mem0, but an editable install may never be.
    compileall.compile_dir(Path(twotier.__file__).parent, quiet=1)
    with OpenAiEmbeddings(bench.embed) as embedder:
        runs = [
            (*_cold_twotier(bench, variables, user), *_cold_mem0(bench, variables, user, embedder))
            for _ in range(_COLD_STARTS)
        ]
    ours, our_mb, anthropic, theirs, their_mb = zip(*runs, strict=True)
    name = f"Cold start / mem0's ({median(ours):.2f} s / {median(theirs):.2f} s)"
    yield [name, *at_most(median(ours) / median(theirs), 0.5)]
    yield [f"Its peak memory, MB (mem0: {max(their_mb):.0f})", *at_most(max(our_mb), 160, "{:.0f}")]
    yield ["Cold starts that imported the Anthropic SDK", *at_most(sum(anthropic), 0, "{}")]


def _cold_twotier(bench, variables, user):
    start = time.perf_counter()
    with _function(bench, variables) as (call, pid):
        answer = call(_context(user, 0))
        seconds = time.perf_counter() - start
        assert json.loads(answer["reply"]["body"])["recalled"]
        return seconds, _peak_mb(pid), answer["anthropic"]


def _cold_mem0(bench, variables, user, embedder):
    url = variables["DATABASE_URL"]
    start = time.perf_counter()
    with subprocess.Popen(
        [bench.peer_python, "-P", PEER, "cold", url, user.id, user.questions[0]],
        env=peer_environment(bench.folder, embedder.url),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        assert json.loads(process.stdout.readline())
        return time.perf_counter() - start, _peak_mb(process.pid)


def _peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
