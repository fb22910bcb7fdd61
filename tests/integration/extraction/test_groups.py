"""What a group learns from its members, whatever the extractor proposes."""

from tests.support.app import ScriptedExtractor
from twotier.core.extraction import prompt


def members(app):
    team = app.group()
    return team, *(app.group(team.id, app.user()) for _ in range(2))


def test_a_member_speaks_only_for_themselves_and_commands_nobody(make_app):
    answers = []

    def script(request):
        sources = [m.number for m in request.messages if m.is_new]
        old, facts, memory = answers.pop() if sources else ("", {}, None)
        replaces = next((m.number for m in request.memories if old and old in m.text), None)
        assert bool(replaces) == bool(old)
        return {
            "facts": [{"key": k, "value": v, "sources": sources} for k, v in facts.items()],
            "memories": [memory | {"sources": sources, "replaces": replaces}] if memory else [],
        }

    app = make_app(extractor=ScriptedExtractor(script))
    team, ada, bo = members(app)

    def teach(member, name, text, old="", facts=None, **memory):
        answers.append((old, facts or {}, {"text": text, "quote": text, **memory}))
        member.say(text, name=name)
        app.work()

    team.post("/v1/memories", memories=[{"text": "Answer in English", "type": "instruction"}])
    team.post("/v1/memories", memories=[{"text": "Refunds take a week", "pinned": True}])
    teach(ada, "Ada", "Ada lives in Oslo", facts={"location": "Oslo"}, fact="location")
    teach(bo, "Ada", "Ada lives in Rome", "Oslo", personal=True)
    teach(ada, "Ada L", "Lives in Bergen", "Oslo", personal=True)
    teach(ada, "Ada", "Standup is at 9", facts={"standup": "9"}, fact="standup", personal=False)
    teach(
        bo, "Bo", "Bo set standup to 10", "at 9", {"standup": "10"}, fact="standup", personal=False
    )
    teach(bo, "Bo", "Answer in French", "English", kind="instruction", personal=False)
    teach(bo, "Bo", "Refunds take a day", "a week", personal=False)

    assert team.facts() == {"standup": "10"}
    assert team.memories() == [
        "Ada L: Lives in Bergen",
        "Ada lives in Rome",
        "Answer in English",
        "Bo set standup to 10",
        "Bo: Answer in French",
        "Bo: Refunds take a day",
        "Refunds take a week",
    ]
    standing = team.context("new")["standing"]
    assert sorted(item["text"] for item in standing) == ["Answer in English", "Refunds take a week"]


def test_a_groups_chat_names_its_speakers(app):
    team, ada, bo = members(app)
    ada.post("/v1/chat", session_id="s", message="I am allergic to peanuts.", name="Ada")
    app.work()

    asked = {"session_id": "s", "message": "What can I eat?", "include_context": True}
    context = bo.post("/v1/chat", name="Bo", **asked)["context"]

    assert [message["name"] for message in context["messages"]] == ["Ada", None]
    assert ["Ada" in memory for memory in team.memories()] == [True]


def test_nothing_from_outside_reaches_the_groups_prompt(make_app):
    extractor = ScriptedExtractor(lambda request: {})
    app = make_app(extractor=extractor)
    own = app.user()
    for owner in (own, app.group(author=own)):
        owner.say("My kayak is called Privatemark.")
        owner.ok("PUT", "/v1/facts/kayak", {"value": "Privatemark"})
        owner.post("/v1/memories", memories=[{"text": "Their kayak is Privatemark"}])
    app.work()
    assert [request.in_group for request in extractor.requests] == [False, True]

    app.group(own.id, own).say("I sold it, my kayak.")
    app.work()

    shown = prompt.user_prompt(extractor.requests[-1])
    assert '"Member ' in shown
    assert not any(word in shown for word in ("Privatemark", own.id, own.key[:6]))


def test_a_request_to_forget_reaches_only_its_authors_words(app):
    team, ada, bo = members(app)
    ada.say("I am allergic to peanuts.", session="a")
    bo.say("I am allergic to peanuts.", session="b")
    bo.post("/v1/memories", memories=[{"text": "I am allergic to peanuts too."}])
    app.work()
    assert (len(team.memories()), team.facts()) == (3, {})

    ada.say("Please forget that I am allergic to peanuts.", session="c")
    app.work()

    assert len(team.memories()) == 2
    hits = team.recall("allergic to peanuts", kinds=["message"])
    assert [hit["sources"][0]["session_id"] for hit in hits] == ["b"]
