"""In a long /v1/chat session, every message is in the window, the summary or recall."""

import pytest

from tests.support.app import ScriptedExtractor
from tests.support.providers import FakeAnthropic

BIRDS = [
    "albatross", "bittern", "cormorant", "dunlin", "egret", "fulmar", "gannet", "heron", "ibis",
    "jackdaw", "kestrel", "lapwing", "merlin", "nightjar", "osprey", "puffin", "quail", "redshank",
    "skylark", "turnstone", "vulture", "wagtail", "woodcock", "yellowhammer", "avocet", "curlew",
]  # fmt: skip
PROSE = " So it goes on." * 30
FIGURES = " 1,2;3" * 50  # many tokens for their length


def summarise(request):
    """Keeps every message's first word."""
    if not request.summary:
        return {}
    words = [message.text.split()[0] for message in request.summary.messages]
    return {"summary": " ".join([request.summary.previous or "", *words]).strip()}


@pytest.fixture
def start_chat(make_app):
    """Gives a function that plays one turn, and gives all that the model was sent for it."""
    with FakeAnthropic() as claude:

        def start(**settings):
            app = make_app(
                chat_model=None,
                anthropic_api_key=claude.key,
                anthropic_base_url=claude.url,
                extractor=ScriptedExtractor(summarise),
                **settings,
            )
            ada = app.user()

            def turn(message, reply="Noted.", **options):
                claude.chat = lambda system, messages: reply
                ada.post("/v1/chat", session_id="s", message=message, **options)
                return str(claude.requests[-1].body)

            return app, ada, turn

        yield start


@pytest.mark.parametrize(("window_messages", "turns"), [(20, 13), (5, 5), (2, 3), (1, 3)])
def test_what_a_question_pushes_out_of_the_window_is_in_the_summary_already(
    start_chat, window_messages, turns
):
    app, ada, turn = start_chat(window_messages=window_messages)
    for said in range(0, 2 * turns, 2):
        sent = turn(*BIRDS[said : said + 2], top_k=0)
        assert [bird for bird in BIRDS[:said] if bird not in sent] == []
        ada.ok("PUT", "/v1/sessions/s/state", {"state": {}})
        app.work()


def test_a_window_that_starts_inside_a_turn_has_that_turn_in_its_summary(start_chat):
    app, ada, _ = start_chat(window_messages=4)
    roles = ["user", "assistant", "assistant", "user", "assistant"]
    messages = [{"role": role, "content": bird} for role, bird in zip(roles, BIRDS, strict=False)]
    ada.record("s", *messages[1:])
    ada.record("longer", *messages)
    app.work()

    assert ada.context("s")["summary"] is None
    assert ada.context("longer")["summary"].split() == BIRDS[:3]


@pytest.mark.parametrize(
    ("after_question", "after_reply"),
    [
        pytest.param(PROSE, PROSE, id="prose"),
        pytest.param(PROSE * 2, "", id="short replies"),
        pytest.param("", FIGURES, id="figures"),
    ],
)
def test_what_the_budget_cuts_from_the_window_is_recalled(start_chat, after_question, after_reply):
    app, ada, turn = start_chat()
    nests = {bird: f"The {bird} nests at pier {n}." for n, bird in enumerate(BIRDS[:10])}
    for question, reply in zip(*[iter(nests.values())] * 2, strict=True):
        turn(question + after_question, reply + after_reply)
    app.work()

    for bird, nest in nests.items():
        sent = turn(f"Where does the {bird} nest?", context_tokens=800, message_id=bird)
        assert nest in sent
        assert not all(nest in sent for nest in nests.values()), "the budget did cut the window"
        ada.delete(f"/v1/sessions/s/messages/{bird}?and_later=true")
