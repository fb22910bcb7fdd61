"""Moving to another embedding model."""

import pytest
from click.testing import CliRunner

from tests.support.providers import FakeGemini
from twotier.cli.maintenance import reindex
from twotier.core.extraction.embedding import UNRELATED_SENTENCES
from twotier.errors import EmbedderUnavailable


@pytest.fixture
def database_url(postgres_server):
    return postgres_server.create_database()


def test_a_stopped_reindex_resumes_while_the_old_model_keeps_serving(
    make_app, database_url, tmp_path
):
    old = make_app()
    old.services.migrate()
    ada = old.user()
    ada.record("s", "My hound is called Rex", *(f"note {n}" for n in range(149)), keep="transcript")
    old.work()

    def models():
        return dict(old.sql("SELECT model, vectors FROM twotier.spaces ORDER BY id"))

    with FakeGemini() as gemini:
        variables = {"GEMINI_API_KEY": gemini.key, "GOOGLE_GEMINI_BASE_URL": gemini.url}
        lines = (f"{k}={v}" for k, v in {**variables, "DATABASE_URL": database_url}.items())
        (tmp_path / "env").write_text("\n".join(lines))
        command = ["--env-file", str(tmp_path / "env"), "--attempts", "1", "--prune"]

        # The baseline's two calls and one batch get through.
        gemini.queue(None, None, None, 429, 429)
        assert "run this again" in str(CliRunner().invoke(reindex, command).exception)
        assert list(models().values()) == [150, 100]
        assert "Rex" in ada.recall("dog")[0]["text"]

        finished = CliRunner().invoke(reindex, command)
        assert "Embedded 50 passages" in finished.output
        assert models() == {"gemini-embedding-2@768": 150}

        new = make_app(embedder=None, **{k.lower(): v for k, v in variables.items()})
        assert new.user(ada.id).me()["pending"] == 0
        assert "Rex" in new.user(ada.id).recall("hound")[0]["text"]


def test_a_quota_that_counts_texts_is_used_up_though_it_is_less_than_a_batch(make_app):
    with FakeGemini() as gemini:
        app = make_app(embedder=None, gemini_api_key=gemini.key, google_gemini_base_url=gemini.url)
        app.services.migrate()
        app.user().record("s", *(f"note {n}" for n in range(100)), keep="transcript")
        gemini.quota = len(UNRELATED_SENTENCES) + 90
        with pytest.raises(EmbedderUnavailable, match="quota"):
            list(app.services.reindex.fill(attempts=1))
        [(saved, refused)] = app.sql("SELECT count(*), count(refused) FROM twotier.vectors")
        assert (saved >= 75, refused) == (True, 0)
