"""The first release only marked a deleted memory's source, and the message after it."""

import pytest

from tests.support.given import assistant, given, tool_turn
from tests.support.notation import notation_extractor
from tests.support.transfer import export_pages, import_pages
from twotier.core.extraction.job_run import JobRun


@pytest.fixture
def database_url(postgres_server):
    return postgres_server.create_database()


@pytest.fixture
def app(make_app):
    app = make_app(extractor=notation_extractor(), window_messages=2)
    app.services.migrate()
    return app


@pytest.fixture
def ada(app):
    """As that release left her: the triggers of today did not run."""
    ada = app.user()
    ada.record("s", "first", "No shellfish", *tool_turn("shellfish"), "I row", assistant("Good"))
    app.work()
    app.sql("""
        ALTER TABLE twotier.archived DROP muted CASCADE;
        DROP FUNCTION twotier.withdraw_message, twotier.withdraw_late_reply, twotier.skip_withdrawn,
            twotier.outdate_segment, twotier.replies, twotier.part_in_turn CASCADE;
        DELETE FROM twotier.migrations WHERE name = '0012_withdrawals';
        UPDATE twotier.messages SET muted = true
        WHERE id IN (SELECT id FROM twotier.messages ORDER BY seq OFFSET 1 LIMIT 2)
    """)
    assert given(ada, "shellfish")
    return ada


@pytest.mark.parametrize("way", ["migration", "import"])
def test_they_are_withdrawn_with_the_rest_of_the_reply(app, ada, way):
    pages = export_pages(ada)
    app.services.migrate()
    if way == "import":
        ada = app.user()
        import_pages(ada, pages)

    assert (given(ada, "shellfish"), ada.context("s")["summary"]) == ([], None)
    assert given(ada, "I row")
    app.services.sweep.run(JobRun.lasting(120))
    app.work()
    assert ada.context("s")["summary"] == "first"
