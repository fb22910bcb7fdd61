"""`twotier doctor` and `twotier retry`, against stores and models with something wrong."""

import json
import socket

import psycopg
import pytest
from click.testing import CliRunner

from tests.support.app import App, ScriptedExtractor
from tests.support.functions import variables_for, write_env_file
from tests.support.issuer import FakeIssuer
from tests.support.providers import FakeAnthropic, FakeGemini, FakeOpenAI
from twotier.adapters.postgres.diagnosis import is_unpooled_neon
from twotier.cli.main import main
from twotier.local.stores import key_locking


@pytest.fixture(scope="module")
def own_database(postgres_server, tmp_path_factory):
    """Doctor counts every user's messages."""
    url = postgres_server.create_database()
    env_file = write_env_file(tmp_path_factory.mktemp("doctor") / "env", {"DATABASE_URL": url})
    assert "Applied" in CliRunner().invoke(main, ["migrate", "--env-file", env_file]).output
    return url


@pytest.fixture
def run(own_database, upstash, tmp_path):
    def invoke(*arguments, **changes):
        env_file = write_env_file(tmp_path / "env", variables | changes)
        return CliRunner().invoke(main, [*arguments, "--env-file", env_file])

    with FakeAnthropic() as claude, FakeGemini() as gemini:
        variables = variables_for(own_database, upstash, claude, gemini)
        yield invoke


@pytest.fixture
def trouble(run):
    """What doctor says that is not `ok`, by part."""

    def diagnose(**changes):
        result = run("doctor", "--json", **changes)
        findings = [json.loads(line) for line in result.stdout.splitlines()]
        assert result.exit_code == any(finding["status"] == "failed" for finding in findings)
        return {f["part"]: f["detail"] for f in findings if f["status"] != "ok"}

    return diagnose


def test_a_sound_deployment_passes(run):
    result = run("doctor")
    assert result.exit_code == 0, result.output
    parts = ["Postgres", "Postgres", "Redis", "Embeddings", "Chat", "Extraction"]
    assert [line.split()[:2] for line in result.output.splitlines()] == [["ok", p] for p in parts]


def test_doctor_and_eval_need_no_other_key_than_openais(run, trouble, tmp_path):
    case = {"name": "quiet", "messages": [{"role": "user", "content": "Why is rain wet?"}]}
    (tmp_path / "cases").write_text(json.dumps(case | {"expect": {"nothing": True}}))
    with FakeOpenAI() as server:
        variables = {
            **dict.fromkeys(["ANTHROPIC_API_KEY", "GEMINI_API_KEY"], ""),
            **dict.fromkeys(["TWOTIER_PROVIDER", "TWOTIER_EMBEDDING_PROVIDER"], "openai"),
            "OPENAI_API_KEY": server.key,
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "TWOTIER_EXTRACTION_MODEL": server.models[0],
            "TWOTIER_EMBEDDING_MODEL": server.models[1],
        }
        [(part, detail)] = trouble(**variables).items()
        assert (part, detail.split()[0]) == ("Chat", "TWOTIER_CHAT_MODEL")
        scored = json.loads(run("eval", str(tmp_path / "cases"), "--json", **variables).stdout)
        assert (scored["extractor"], scored["passed"]) == (server.models[0], 1)


@pytest.mark.parametrize(
    ("name", "value", "part", "fix"),
    [
        ("UPSTASH_REDIS_REST_TOKEN", "wrong", "Redis", "Copy UPSTASH_REDIS_REST_TOKEN again"),
        ("UPSTASH_REDIS_REST_URL", "rediss://127.0.0.1", "Redis", "must be the REST URL"),
        ("GEMINI_API_KEY", "wrong", "Embeddings", "Check GEMINI_API_KEY"),
        ("TWOTIER_EMBEDDING_MODEL", "text-embedding-004", "Embeddings", "unknown or retired"),
        ("TWOTIER_EXTRACTION_MODEL", "gone-1", "Extraction", "unknown or retired"),
        ("DATABASE_URL", "psql 'postgresql://a:hunter2@h/d'", "Postgres", "must look like"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix(trouble, name, value, part, fix):
    found = trouble(**{name: value})
    assert list(found) == [part]
    assert fix in found[part]
    assert "hunter2" not in found[part]


def test_each_way_of_missing_the_database_has_its_own_fix(trouble, postgres_server):
    url = postgres_server.url()
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        for wrong, fix in [
            (url.replace(postgres_server.password, "wrong"), "refused the password"),
            (postgres_server.url("elsewhere"), "no such database"),
            (url.replace(f":{postgres_server.port}/", f":{port}/"), "host and port"),
            (url, "Run `twotier migrate`"),
        ]:
            assert fix in trouble(DATABASE_URL=wrong)["Postgres"]


@pytest.mark.unpooled("ALTER DATABASE reaches new backends only")
def test_a_postgres_without_pgvector_is_named(trouble, postgres_server):
    url = postgres_server.create_database()
    with psycopg.connect(url, autocommit=True) as db:
        # Hides it from this database alone.
        db.execute("CREATE VIEW pg_available_extensions AS TABLE pg_available_extensions LIMIT 0")
        db.execute(f"ALTER DATABASE {db.info.dbname} SET search_path = public, pg_catalog")
    assert "has no pgvector" in trouble(DATABASE_URL=url)["Postgres"]


def test_an_old_postgres_is_named_by_doctor_and_by_migrate(run, trouble, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 150_008)
    said = "twotier needs Postgres 16 or later, and this is Postgres 15."
    assert said in trouble()["Postgres"]
    assert said in run("migrate").output


@pytest.mark.parametrize(
    ("lua", "said"),
    [
        (b"error('no scripts here')", "no scripts here"),
        (
            b"local tonumber = function(n) return tonumber(string.format('%.14g', n)) end",
            "16 digits",
        ),
    ],
)
def test_a_redis_whose_lua_differs_is_named(trouble, monkeypatch, lua, said):
    monkeypatch.setattr(key_locking, "_CHECK", lua + b";")
    assert said in trouble()["Redis"]


def test_only_a_neon_host_without_its_pooler_is_warned_of():
    assert is_unpooled_neon("postgresql://a@ep-calm-1.us-east-2.aws.neon.tech/db")
    assert not is_unpooled_neon("postgresql://a@ep-calm-1-pooler.us-east-2.aws.neon.tech/db")
    assert not is_unpooled_neon("postgresql://a@db.example.com/db")


def test_an_issuer_spelt_differently_from_its_tokens_is_corrected(trouble):
    with FakeIssuer("/") as issuer:
        audiences = {"TWOTIER_JWT_AUDIENCES": issuer.audience}
        assert trouble(TWOTIER_JWT_ISSUER=issuer.name, **audiences) == {}
        found = trouble(TWOTIER_JWT_ISSUER=issuer.url, **audiences)
    assert f"calls itself {issuer.name}." in found["JWT issuer"]


def test_dead_letters_are_a_failure(trouble, sqs):
    jobs, dead = sqs.create_queues()
    fifo = {"MessageGroupId": "ada", "MessageDeduplicationId": "1"}
    sqs.call("SendMessage", QueueUrl=dead, MessageBody="{}", **fifo)
    found = trouble(
        TWOTIER_QUEUE_URL=jobs,
        TWOTIER_DEAD_LETTER_QUEUE_URL=dead,
        AWS_ENDPOINT_URL_SQS=sqs.url,
        AWS_REGION="us-east-1",
    )
    assert found["Queue"].startswith("Jobs that failed every try: 1.")


def test_retry_gives_failed_messages_a_new_start(run, trouble, own_database, upstash, embedder):
    app = App(own_database, upstash, embedder, extractor=ScriptedExtractor(lambda request: {}))
    ada = app.user()
    ada.say("I live in Lisbon.")
    app.sql("UPDATE twotier.messages SET extraction = 'failed'")
    assert "run `twotier retry`" in trouble()["Postgres"]

    assert "1 failed messages" in run("retry").output
    app.work()

    assert (ada.me()["failed"], ada.me()["pending"], trouble()) == (0, 0, {})
    app.close()


@pytest.mark.parametrize("command", ["doctor", "retry", "migrate"])
def test_a_command_with_no_deployment_says_how_to_name_one(command):
    assert "--stack NAME or --env-file FILE" in CliRunner().invoke(main, [command]).output
