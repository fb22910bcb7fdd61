"""The playground, in a real browser against the local stack."""

import json
import os
import re
import shutil
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.responses import HTMLResponse

from tests.support.stack import client_for, wait_for_worker
from twotier.local.loopback import LoopbackServer

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFF_THE_NETWORK = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
INTRODUCTION = "Hi, I'm Ada. I'm vegetarian and I live in Lisbon."
STREAM = "**/v1/chat/stream"


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The playground was not tested in a browser: there is no chromium on PATH.")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFF_THE_NETWORK)


@pytest.fixture
def client(stack):
    with client_for(stack) as client:
        yield client


@pytest.fixture(scope="module")
def tab(browser, stack):
    """One for all tests, as a new one is slow to open."""
    tab = browser.new_page(reduced_motion="reduce")
    tab.goto(f"{stack.url}/health")
    return tab


@pytest.fixture
def page(tab, stack, client):
    """Open as the client's user. A script error, or anything that the CSP blocks, fails a test."""
    tab.evaluate("user => localStorage.setItem('user', user)", client.headers["X-User-Id"])
    tab.set_viewport_size({"width": 1360, "height": 800})
    tab.goto(stack.url)
    expect(tab.locator("#welcome")).to_be_visible()
    yield tab
    tab.unroute_all()
    assert tab.page_errors() == []
    assert [line.text for line in tab.console_messages() if "Security Policy" in line.text] == []


def type_and_enter(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def say(page, text):
    replies = page.locator(".inspect").count()
    page.get_by_label("Message", exact=True).focus()
    type_and_enter(page, text)
    expect(page.locator(".inspect")).to_have_count(replies + 1)


def tab_to(page, name):
    """Presses Tab until the control of that name has the focus, then Enter."""
    focused = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
    for _ in range(80):
        page.keyboard.press("Tab")
        if re.fullmatch(name, page.evaluate(focused)):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab never reaches {name}")


def test_the_whole_story_works_by_keyboard_alone(page, client):
    facts, memories, given = map(page.locator, ("#facts", "#memories", "#given"))
    expect(page.locator("#mode")).to_contain_text("Offline")

    tab_to(page, INTRODUCTION)
    expect(page.locator("#messages")).to_contain_text("offline reply")
    expect(facts).to_contain_text("Lisbon")

    tab_to(page, "New session")
    expect(page.locator("#welcome")).to_be_visible()
    type_and_enter(page, "I moved to Porto last week.")
    expect(given.locator(".chips")).to_contain_text("vegetarian")
    expect(given.locator(".timings")).to_have_text(re.compile("Redis.*ms.*Postgres.*ms"))
    expect(facts).to_contain_text("Porto")
    expect(memories.locator("li", has_text="Porto").locator("del")).to_contain_text("Lisbon")

    tab_to(page, "Show the message in session-1")
    expect(page.locator("#messages > li:focus")).to_contain_text(INTRODUCTION)

    tab_to(page, "Edit fact: diet")
    page.keyboard.press("ControlOrMeta+A")
    type_and_enter(page, "vegan")
    expect(facts).to_contain_text("vegan")
    assert client.get("/v1/facts").json()["facts"]["diet"] == "vegan"

    tab_to(page, "Delete memory: .*Porto.*")
    tab_to(page, "Delete")
    expect(memories).not_to_contain_text("Porto")

    tab_to(page, "Forget this user")
    tab_to(page, "Forget")
    expect(page.locator("#totals")).to_have_text("0 messages in 0 sessions")
    assert set(client.get("/v1/me").json().values()) == {0}
    assert "Ada" not in "".join(page.locator("#messages, #context, #memory").all_text_contents())


def test_standing_items_and_digests_are_shown(page):
    then = "2026-03-02T10:00:00Z"
    wish = {"kind": "memory", "text": "Answer in metric.", "why": "instruction", "sources": []}
    digest = {"session_id": "old", "title": "A trip", "text": "Chose <b>Rome</b>."}

    def add_them(route):
        deltas, _, done = route.fetch().text().rpartition("data: ")
        reply = json.loads(done)
        reply["context"]["standing"] = [wish | {"said_at": then}]
        reply["context"]["digests"] = [digest | {"started_at": then}]
        route.fulfill(
            body=f"{deltas}data: {json.dumps(reply)}\n\n", content_type="text/event-stream"
        )

    page.route(STREAM, add_them)
    say(page, "Where were we?")
    for text in ("Answer in metric.", "instruction", "A trip", "Chose <b>Rome</b>."):
        expect(page.locator("#given")).to_contain_text(text)


def test_remembered_markup_stays_text(page, client):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    client.put("/v1/facts/motto", json={"value": markup})
    client.post("/v1/memories", json={"memories": [{"text": f"Tattooed a motto: {markup}"}]})
    wait_for_worker(client)
    say(page, markup)
    say(page, "What is my motto?")
    places = ("#messages", "#facts", "#memories", "#given .chips", "#given .cards", "#given .rows")
    for place in places:
        expect(page.locator(place)).to_contain_text(markup)
    assert page.locator("body script, body img").count() == 0
    assert page.evaluate("window.ran") is None


def test_switching_user_in_a_narrow_window_shows_nothing_of_the_last(page, client):
    page.set_viewport_size({"width": 360, "height": 700})
    say(page, "I live in Lisbon. " + "x" * 300)
    for panel in ("Context", "Memory", "Chat"):
        page.get_by_role("button", name=panel, exact=True).click()
        expect(page.locator(".panel:visible")).to_have_id(panel.lower())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#facts")).to_contain_text("Lisbon")

    page.get_by_label("Add a user").click()
    type_and_enter(page, f"auth0|{uuid4()}")
    expect(page.locator("#totals")).to_have_text("0 messages in 0 sessions")
    assert "Lisbon" not in "".join(page.locator("#messages, #context, #memory").all_text_contents())

    page.get_by_label("User", exact=True).select_option(client.headers["X-User-Id"])
    expect(page.locator("#messages")).to_contain_text("I live in Lisbon.")


def test_a_stopped_or_failed_turn_is_asked_again_without_doubling(page, client):
    failed = 'event: error\ndata: {"status": 502, "detail": "The model is overloaded."}\n\n'

    def fail_after_storing(route):
        route.fetch()
        route.fulfill(body='event: delta\ndata: {"text": "Half a"}\n\n' + failed)

    page.route(STREAM, lambda route: None, times=1)
    type_and_enter(page, "I like tea.")
    page.keyboard.press("Escape")
    expect(page.locator("#messages")).to_contain_text("Stopped.")

    page.route(STREAM, fail_after_storing, times=1)
    page.get_by_text("Ask again").click()
    expect(page.locator("#messages")).to_contain_text("The model is overloaded.")
    expect(page.locator("#messages")).not_to_contain_text("Half a")

    page.get_by_text("Ask again").click()
    expect(page.locator("#messages")).to_contain_text("offline reply")
    assert client.get("/v1/me").json()["messages"] == 2


def test_degraded_replies_and_outages_are_shown(page):
    def degrade(route):
        events = route.fetch().text()
        route.fulfill(body=events.replace('"degraded":[]', '"degraded":["embedding"]'))

    page.route(STREAM, degrade)
    say(page, "Hello.")
    expect(page.locator("#messages")).to_contain_text("degraded: embedding")
    expect(page.locator("#given")).to_contain_text("recall used keywords alone")

    page.context.set_offline(True)
    page.get_by_label("Add a memory").click()
    type_and_enter(page, "They keep bees.")
    expect(page.get_by_role("dialog")).to_contain_text("not answering")
    page.context.set_offline(False)
    page.keyboard.press("Enter")
    expect(page.locator("#memories")).to_contain_text("They keep bees.")


def test_another_site_cannot_read_the_key_or_frame_the_page(tab, stack):
    blank = HTMLResponse("<body>")
    attempts = """async (url) => {
        const outcome = (promise) => promise.then(() => "allowed", () => "refused");
        const load = (tag, src) => new Promise((onload, onerror) => document.body.append(
            Object.assign(document.createElement(tag), {src, onload, onerror})));
        await load("iframe", url);
        return Promise.all([
            fetch(`${url}/playground/setup`, {headers: {"X-Playground": "1"}}),
            fetch(`${url}/playground/setup`),
            fetch(url),
            load("script", `${url}/playground/setup`),
            load("script", `${url}/playground/api.js`),
        ].map(outcome));
    }"""
    with LoopbackServer(lambda request: blank) as site:
        site.start()
        tab.goto(site.url)
        outcomes, framed = tab.evaluate(attempts, stack.url), tab.frames[1].url
    tab.goto(f"{stack.url}/health")
    assert set(outcomes) == {"refused"}
    assert not framed.startswith(stack.url)


def test_an_open_page_carries_on_when_its_key_is_no_longer_accepted(page):
    page.route(STREAM, lambda route: route.fulfill(status=401, json={"status": 401}), times=1)
    page.reload()  # on a busy machine, an open page's next request can slip past a new route
    expect(page.locator("#welcome")).to_be_visible()
    with page.expect_request("**/playground/setup"):
        say(page, "Hello again.")


def test_the_page_gets_a_key_of_its_own_and_only_by_its_own_name(stack, client):
    asking = {"X-Playground": "1"}
    setup = client.get("/playground/setup", headers=asking)
    assert stack.api_key not in setup.text + client.get("/").text
    as_the_page = {"Authorization": f"Bearer {setup.json()['key']}"}
    assert client.get("/v1/me", headers=as_the_page).status_code == 200

    for headers in (
        {},
        asking | {"Sec-Fetch-Site": "same-site"},
        asking | {"Host": "rebound.example"},
        asking | {"Host": "host.docker.internal"},
    ):
        assert client.get("/playground/setup", headers=headers).status_code == 403
    for name in ("__init__.py", "..%2Fstack.py", "missing.js"):
        assert client.get(f"/playground/{name}").status_code == 404
