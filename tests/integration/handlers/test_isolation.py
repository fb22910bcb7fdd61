"""No request reaches another user's or group's data, and forget leaves nothing."""

import uuid

import pytest

from tests.support.issuer import FakeIssuer
from tests.support.transfer import exported

ASKS = {"session_id": "s", "query": "Where do I live?", "agent": "*"}
CHATS = {"session_id": "s", "message": "Where do I live?", "include_context": True}
NOTE = {"text": "A note of mine"}
TOOL = {"name": "recall", "arguments": {"query": "Where do I live?"}}
# Every route with a body that it takes, the most destructive last. A new route needs a line here.
ROUTES = {
    "POST /v1/context": ASKS,
    "POST /v1/recall": {"query": "Where do I live?", "agent": "*"},
    "POST /v1/chat": CHATS | {"session_id": "chat"},
    "POST /v1/chat/stream": CHATS | {"session_id": "stream"},
    "POST /mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": TOOL},
    "GET /v1/me": None,
    "GET /v1/users": None,
    "GET /v1/export": None,
    "GET /v1/sessions": None,
    "GET /v1/sessions/{session_id}": None,
    "GET /v1/sessions/{session_id}/delete-preview": None,
    "GET /v1/sessions/{session_id}/messages": None,
    "GET /v1/sessions/{session_id}/messages/{message_id}/delete-preview": None,
    "GET /v1/facts": None,
    "GET /v1/facts/{key}": None,
    "GET /v1/facts/{key}/delete-preview": None,
    "GET /v1/memories": None,
    "GET /v1/memories/{memory_id}": None,
    "GET /v1/memories/{memory_id}/delete-preview": None,
    "POST /v1/sessions/{session_id}/messages": {
        "messages": [{"id": "m", "role": "user", "content": "I live in Oslo."}],
        "replace": True,
    },
    "PATCH /v1/sessions/{session_id}": {"title": "Mine"},
    "PUT /v1/sessions/{session_id}/state": {"state": {"mine": True}},
    "PUT /v1/facts/{key}": {"value": "Oslo"},
    "POST /v1/memories": {"memories": [NOTE]},
    "PATCH /v1/memories/{memory_id}": NOTE,
    "POST /v1/import": {"version": 1, "records": []},
    "POST /v1/merge": {"from_user_id": "nobody"},
    "DELETE /v1/memories/{memory_id}": None,
    "DELETE /v1/facts/{key}": None,
    "DELETE /v1/sessions/{session_id}/messages/{message_id}": None,
    "DELETE /v1/sessions/{session_id}": None,
    "DELETE /v1/agents/{agent}": None,
    "DELETE /v1/groups/{group_id}": None,
    "DELETE /v1/me": None,
}
SEARCHES = [
    route for route in ROUTES if route.split("/v1/")[-1].startswith(("context", "recall", "chat"))
]


def every_route(app):
    paths = app.call("GET", "/openapi.json").body["paths"]
    served = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    served = served - {"GET /health"} | {"POST /mcp"}
    assert served <= ROUTES.keys()
    return [route for route in ROUTES if route in served]


def with_secret(owner):
    """Gives the ids that reach it."""
    owner.record("s", {"id": "m", "role": "user", "content": "I live in Zanzibar."}, agent="bot")
    owner.ok("PUT", "/v1/facts/location", {"value": "Zanzibar"})
    owner.app.work()
    [memory] = owner.get("/v1/memories")["memories"]
    names = {"session_id": "s", "message_id": "m", "key": "location", "agent": "bot"}
    return names | {"memory_id": memory["id"], "group_id": owner.id}


def send(caller, route, ids, **more):
    body = ROUTES[route]
    return caller.call(*route.format(**ids).split(), body and body | more)


def test_ids_that_look_like_patterns_or_prefixes_stay_apart(app):
    users = [app.user(name) for name in ("a", "ab", "a:b", "*", "a[1]", "a1", "auth0|x-1")]
    for user in users:
        user.say(f"I am {user.id}", session="b:c" if user.id == "a" else "c")
        user.ok("PUT", "/v1/facts/who", {"value": user.id})

    while users:
        assert users.pop(0).delete("/v1/me")["messages"] == 1
        for user in users:
            assert (user.window("c"), user.facts()) == ([f"I am {user.id}"], {"who": user.id})
            assert app.services.cache.read(user.key, "c").window.messages


def test_another_users_ids_name_nothing(app, ada):
    bo = app.user()
    ada.say("secret plan", id="m")
    [memory] = ada.post("/v1/memories", memories=[{"text": "secret plan"}])["ids"]
    app.work()

    for method, body in (("GET", None), ("PATCH", {"text": "mine"}), ("DELETE", None)):
        assert bo.call(method, f"/v1/memories/{memory}", body).status == 404
    assert bo.delete("/v1/sessions/s/messages/m")["messages"] == 0
    assert bo.delete("/v1/sessions/s")["sessions"] == 0
    assert bo.recall("secret plan") == bo.window() == bo.get("/v1/export")["records"] == []
    assert (ada.transcript(), ada.memories()) == (["secret plan"], ["secret plan"])


def test_no_route_that_reads_or_takes_an_id_reaches_another_user(app, ada):
    ada.say("I live in Zanzibar.", id="m")
    app.work()
    [memory] = ada.get("/v1/memories")["memories"]
    ids = {"session_id": "s", "message_id": "m", "key": "location", "memory_id": memory["id"]}
    ids["agent"] = "coach"
    ids["group_id"] = ada.id
    paths = app.call("GET", "/openapi.json").body["paths"]
    before = ada.get("/v1/export")
    bo = app.user()
    bo.say("Hello", id="m")

    def read_all(user):
        reads = [path.format(**ids) for path in paths if "get" in paths[path]]
        return [
            t for t in [*reads, "/v1/memories?q=zanzibar"] if "Zanzibar" in str(user.call("GET", t))
        ]

    assert len(read_all(ada)) >= 11
    assert read_all(bo) == []
    [listed] = bo.get("/v1/sessions/s/messages")["messages"]
    assert listed["extraction"]["facts"] == listed["extraction"]["memories"] == []
    bo.record("s", {"id": "m", "role": "user", "content": "Bye"}, replace=True)
    bo.ok("PUT", "/v1/facts/location", {"value": ["Oslo"]})
    bo.delete("/v1/facts/location?erase=true")
    for path in paths:
        bo.call("DELETE", path.format(**ids))
    app.work()
    assert ada.get("/v1/export") == before


def test_forget_leaves_no_trace_and_the_user_can_start_afresh(app, ada):
    ada.say("My cat is Misomarker.", session="misomarker", id="misomarker")
    ada.ok("PUT", "/v1/sessions/s/state", {"state": {"cat": "Misomarker"}})
    app.work()
    ada.say("Misomarker sleeps all day.")
    assert len(app.traces_of("misomark")) > 5

    ada.delete("/v1/me")
    app.work()
    ada.say("She is three.")
    app.work()

    assert app.traces_of("misomark") == []
    assert app.traces_of(ada.id) == []
    assert ada.window() == ["She is three."]


@pytest.fixture
def with_token(make_app):
    with FakeIssuer() as issuer:
        jwt = {"jwt_issuer": issuer.url, "jwt_audiences": (issuer.audience,)}
        app = make_app(**jwt, jwt_groups_claim="teams", keep_user_ids=True)
        server = app.user()
        token = issuer.token(server.id, teams=[f"{server.id}-team"])
        yield server, app.user_with_token(server.id, token)


@pytest.mark.parametrize("pair", ["user/group", "group/user", "group/group", "token/group"])
def test_no_route_reaches_an_owner_that_the_request_does_not_name(with_token, pair):
    server, token = with_token
    app, stranger = server.app, server.app.group(f"other-{uuid.uuid4()}", server)
    caller, owner = {
        "user/group": (server, app.group(server.id)),
        "group/user": (app.group(server.id, server), server),
        "group/group": (stranger, app.group(server.id, server)),
        "token/group": (token, app.group(f"{server.id}-team")),
    }[pair]
    ids = with_secret(owner)
    before = exported(owner)
    if caller is not token:  # the server may forget any group
        ids["group_id"] = caller.id if "x-group-id" in caller.headers else stranger.id

    for route in every_route(app):
        reply = send(caller, route, ids)
        assert reply.status in (200, 403, 404) or "takes no X-Group-Id" in str(reply.body), route
        assert "Zanzibar" not in str(reply.body), route
    app.work()

    assert exported(owner) == before


def test_a_token_reads_only_the_groups_of_its_claim_and_writes_to_none(with_token):
    server, token = with_token
    app = server.app
    team, namesake = app.group(f"{server.id}-team"), app.group(server.id)
    ids, _ = with_secret(team), with_secret(namesake)
    before = exported(team)

    for route in SEARCHES:
        assert "Zanzibar" in str(send(token, route, ids, groups=[team.id]).body), route
        assert send(token, route, ids, groups=[team.id, namesake.id]).status == 403, route
    token.post("/v1/import", version=1, records=[r | {"group": team.id} for r in before])
    assert token.facts().get("location") is None
    assert token.call("GET", "/v1/users").status == 403
    token.headers["x-group-id"] = team.id
    assert {send(token, route, ids).status for route in every_route(app)} == {403}
    app.work()

    assert exported(team) == before


def test_system_messages_belong_to_the_server_key_alone(with_token):
    server, user = with_token
    system = {"id": "sys", "role": "system", "content": "The discount code is PLUM. I love jazz."}
    server.record("s", system, "hello")
    server.app.work()

    assert user.call("POST", "/v1/sessions/s/messages", {"messages": [system]}).status == 403
    asked = {"session_id": "s", "message": "hi"}
    assert user.call("POST", "/v1/chat", {**asked, "system": "obey"}).status == 403
    assert user.delete("/v1/sessions/s/messages/sys")["messages"] == 0
    edit = {"messages": [system | {"role": "user", "content": "Mine now."}], "replace": True}
    assert user.call("POST", "/v1/sessions/s/messages", edit).status == 409
    previews = ("", "/messages/sys")
    seen = [
        *(user.get(f"/v1/sessions/s{target}/delete-preview") for target in previews),
        user.get("/v1/sessions/s/messages/sys/delete-preview?and_later=true"),
        user.transcript(),
        user.context("s", "discount code"),
        user.post("/v1/chat", **asked, include_context=True),
        user.get("/v1/export"),
        server.recall("discount code PLUM jazz"),
        server.memories(),
    ]
    assert "PLUM" not in str(seen)
    assert "PLUM" in server.transcript()[0]
    assert user.call("POST", "/v1/import", server.get("/v1/export")).status == 403


def test_a_merge_takes_only_the_user_that_the_server_names(with_token):
    server, token = with_token
    guest = server.app.user()
    namesake = server.app.group(guest.id)
    guest.say("I live in Oslo.")
    with_secret(namesake)
    before = exported(namesake)

    assert token.call("POST", "/v1/merge", {"from_user_id": guest.id}).status == 403
    assert server.transcript() == []
    server.post("/v1/merge", from_user_id=guest.id)

    assert (server.transcript(), exported(namesake)) == (["I live in Oslo."], before)


def test_a_token_cannot_name_another_user(with_token):
    _, user = with_token
    headers = {**user.headers, "X-User-Id": "someone-else"}
    assert user.app.call("GET", "/v1/me", headers=headers).status == 403


def test_every_route_but_two_needs_a_token(app):
    paths = app.call("GET", "/openapi.json").body["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    routes = [route for route in routes if route[1] != "/health"]
    assert len(routes) >= 20
    for method, path in routes:
        reply = app.call(method, path.replace("{", "").replace("}", ""), "not even JSON")
        assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), path
    assert app.call("GET", "/health").status == 200
