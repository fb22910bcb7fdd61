"""The playground, in a real browser against the local stack."""

import os
import re
import shutil
from uuid import uuid4

import pytest
from playwright.sync_api import expect, sync_playwright
from starlette.responses import HTMLResponse

from tests.support.stack import client_for, eventually, wait_for_worker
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
def tab(browser):
    """One for all tests, as a new one is slow to open."""
    tab = browser.new_page(reduced_motion="reduce")
    tab.set_default_timeout(60_000)
    # Keeps interception on. While it is being turned on, a request can slip past a new route.
    tab.context.route("**/never", lambda route: route.abort())
    return tab


@pytest.fixture
def page(tab, stack, client):
    """Open as the client's user. A script error, or anything that the CSP blocks, fails a test."""
    tab.goto(f"{stack.url}/health")
    start = "user => { localStorage.clear(); localStorage.setItem('user', user) }"
    tab.evaluate(start, client.headers["X-User-Id"])
    tab.set_viewport_size({"width": 1360, "height": 800})
    tab.goto(stack.url)
    expect(tab.locator("#worker")).to_have_text("Up to date")
    yield tab
    tab.unroute_all(behavior="ignoreErrors")
    tab.context.set_offline(False)
    assert tab.page_errors() == []
    assert [line.text for line in tab.console_messages() if "Security Policy" in line.text] == []


def type_and_enter(page, text):
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def send(page, text):
    expect(page.locator("#send")).to_be_visible()
    page.locator("#draft").focus()
    type_and_enter(page, text)


def wait_for_reply(page, question):
    """Its context shows when the stream ends, and its row only once the session is listed again."""
    expect(page.locator("#given q")).to_have_text(question)
    expect(page.locator("#messages > li:last-child .inspect[aria-pressed=true]")).to_be_attached()


def say(page, text):
    send(page, text)
    wait_for_reply(page, text)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tab_to(page, name):
    """Presses Tab until the control of that name has the focus, then Enter."""
    expect(page.get_by_role("button", name=re.compile(f"^{name}$")).first).to_be_enabled()
    focused = "document.activeElement.ariaLabel ?? document.activeElement.textContent"
    for _ in range(80):
        page.keyboard.press("Tab")
        if re.fullmatch(name, page.evaluate(focused)):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab never reaches {name}")


def hold(page, pattern):
    """Holds back the next such request. The result waits for it, and gives its route."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)
    return lambda: eventually(lambda: page.evaluate("0") or held)[0]


def record(client, session, *texts, **options):
    messages = [{"id": f"m{n}", "role": "user", "content": text} for n, text in enumerate(texts)]
    body = {"messages": messages, **options}
    client.post(f"/v1/sessions/{session}/messages", json=body).raise_for_status()


def catch_up(page, client):
    """As when one comes back to the window."""
    wait_for_worker(client)
    page.evaluate("dispatchEvent(new Event('focus'))")


def open_session(page, title):
    page.locator("#sessions").click()
    page.get_by_label("Search sessions").fill(title)
    page.locator("dialog .choices button").click()


def stored(client):
    [session] = client.get("/v1/sessions").json()["sessions"]
    messages = client.get(f"/v1/sessions/{session['id']}/messages").json()["messages"]
    return [message["content"] for message in messages]


def scroll_top(page, selector):
    return page.locator(selector).evaluate("node => node.scrollTop")


def test_the_whole_story_works_by_keyboard_alone(page, client):
    facts, memories, given, dialog = map(page.locator, ("#facts", "#memories", "#given", "dialog"))
    expect(page.locator("#mode")).to_contain_text("Offline")

    tab_to(page, INTRODUCTION)
    expect(page.locator("#messages")).to_contain_text("offline reply")
    expect(page.locator(".taught")).to_contain_text("location")

    tab_to(page, "New session")
    page.keyboard.type("I moved to Porto.\n")
    expect(given.locator(".chips")).to_contain_text("vegetarian")
    expect(given.locator(".timings")).to_have_text(re.compile("Redis.*ms.*Postgres.*ms"))
    expect(facts).to_contain_text("Porto")
    expect(page.locator("#worker")).to_have_text("Up to date")

    tab_to(page, "Source and history: location")
    expect(dialog.locator("li")).to_contain_text(["Porto", "Lisbon"])
    tab_to(page, "Show the message in .*Lisbon.*")
    expect(page.locator("#messages > li:focus")).to_contain_text(INTRODUCTION)

    tab_to(page, "Edit fact: diet")
    page.keyboard.press("ControlOrMeta+A")
    type_and_enter(page, "vegan")
    expect(dialog).to_be_hidden()  # The panels may show a change before its dialog closes.
    expect(facts).to_contain_text("vegan")

    tab_to(page, "Delete memory: .*Porto.*")
    tab_to(page, "Delete")
    expect(dialog).to_be_hidden()
    expect(memories).not_to_contain_text("moved to Porto")

    page.locator("#draft").fill("Ada's draft")
    tab_to(page, "Forget this user")
    expect(dialog).to_contain_text("Goes: 2 sessions, 4 messages")
    tab_to(page, "Forget")
    expect(dialog).to_be_hidden()
    expect(page.locator("#totals")).to_have_text("0 messages in 0 sessions")
    assert set(client.get("/v1/me").json().values()) == {0}
    assert "Ada" not in "".join(page.locator("#messages, #context, #memory").all_text_contents())
    assert "Ada" not in page.evaluate("JSON.stringify(localStorage)")


def test_the_sample_shows_recall_corrections_and_forgetting_and_fits_a_phone(page):
    given, tour, dialog = map(page.locator, ("#given", "#tour button", "dialog"))

    def card(place, text):
        return page.locator(f"{place} .cards > li", has=page.locator("p", has_text=text)).first

    def take_step():
        expect(page.locator("#worker")).to_have_text("Up to date")
        question = tour.locator("span").inner_text()
        tour.click()
        wait_for_reply(page, question)

    press(page, "Load a sample history")
    press(page, "Load")
    expect(card("#memory", "clinic")).to_contain_text("forgotten", timeout=90_000)
    expect(card("#memory", "Leeds")).to_contain_text("outdated")
    expect(card("#memory", "kettlebell")).to_contain_text("agent coach")

    take_step()
    expect(card("#given", "half marathon")).to_contain_text(re.compile("Match 0.*Half marathon"))
    expect(card("#given", "metric")).to_contain_text("An instruction")
    expect(card("#given", "Lisbon")).to_contain_text("True now")
    expect(given.locator(".chips")).to_contain_text("group sample-club")
    take_step()
    expect(card("#given", "Leeds")).to_contain_text("outdated")
    take_step()
    page.locator(".taught", has_text="occupation").click()
    expect(dialog).to_contain_text("occupation: midwife")
    press(page, "Close")
    take_step()
    expect(card("#memory", "Lisbon")).to_contain_text("forgotten")
    take_step()
    expect(card("#given", "Lisbon")).to_have_count(0)
    say(page, "What did we talk about last time?")
    expect(given).to_contain_text("Past sessions")

    def fits():
        small = """nodes => nodes.filter((node) => {
            const { width, height } = node.getBoundingClientRect();
            return node.checkVisibility() && Math.min(width, height) < 44;
        }).map((node) => node.outerHTML)"""
        controls = "button, select, textarea, summary, .check, input:not([type=checkbox])"
        assert page.locator(controls).evaluate_all(small) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#draft").fill("x" * 300)
    for panel in ("Chat", "Context", "Memory"):
        press(page, panel)
        expect(page.locator(".panel:visible")).to_have_id(panel.lower())
        fits()
    press(page, "Add a memory")
    fits()


def test_the_chosen_agent_and_groups_are_used(page, client):
    group, scope = uuid4().hex, page.locator("#scope")
    client.put("/v1/facts/plan", json={"value": "gold"}, headers={"X-Group-Id": group})
    say(page, "Hello.")
    scope.click()
    page.get_by_label("Agent", exact=True).fill("coach")
    page.get_by_label("Groups", exact=True).fill("a/b")
    press(page, "Use")
    expect(page.locator("dialog [role=alert]")).to_contain_text("groups")
    page.get_by_label("Groups", exact=True).fill(group)
    press(page, "Use")
    expect(page.locator("#welcome")).to_be_visible()
    expect(scope).to_have_text(f"Agent: coach · Groups: {group}")
    say(page, "Which plan are we on?")
    expect(page.locator("#given .chips")).to_contain_text("gold")
    coached, first = client.get("/v1/sessions").json()["sessions"]
    assert (coached["agent"], first["agent"]) == ("coach", None)
    open_session(page, first["id"])
    expect(scope).to_contain_text("Agent: none")


def test_remembered_markup_stays_text(page, client):
    markup = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    client.put("/v1/facts/motto", json={"value": markup})
    client.post("/v1/memories", json={"memories": [{"text": f"Tattooed a motto: {markup}"}]})
    wait_for_worker(client)
    say(page, markup)
    [session] = client.get("/v1/sessions").json()["sessions"]
    client.patch(f"/v1/sessions/{session['id']}", json={"title": markup})
    say(page, "What is my motto?")
    press(page, "Delete this session")
    given = ("#given .chips", "#given .cards", "#given .rows")
    for place in ("#messages", "#title", "#facts", "#memories", ".outcome.deleted", *given):
        expect(page.locator(place).first).to_contain_text(markup)
    assert page.locator("body script, body img").count() == 0
    assert page.evaluate("window.ran") is None


def test_nothing_of_one_user_shows_under_another_and_a_reload_keeps_their_place(page, client):
    draft, other = page.locator("#draft"), f"José|{uuid4()}"
    say(page, "I live in Tromsø.")
    expect(page.locator("#title")).to_contain_text("Tromsø")
    page.locator("#search").fill("Tromsø")
    reply = hold(page, STREAM)
    send(page, "I love Tromsø.")
    reply()
    draft.fill("More on Tromsø")

    press(page, "Add a user")
    type_and_enter(page, other)
    expect(page.locator("#totals")).to_have_text("0 messages in 0 sessions")
    page.locator("#sessions").click()
    expect(page.locator("dialog")).to_contain_text("None yet")
    assert "Tromsø" not in page.content() + draft.input_value() + page.input_value("#search")
    press(page, "Close")

    page.get_by_label("User", exact=True).select_option(client.headers["X-User-Id"])
    for _ in range(2):
        expect(page.locator(".user .bubble")).to_have_text(["I live in Tromsø.", "I love Tromsø."])
        expect(page.locator("#messages")).to_contain_text("Not sent.")
        expect(draft).to_have_value("More on Tromsø")
        page.reload()
    press(page, "Edit")
    expect(draft).to_have_value("I love Tromsø.\nMore on Tromsø")


def test_an_outage_is_told_plainly_loses_no_text_and_ends_by_itself(page, client):
    outage, worker, dialog = map(page.locator, ("#outage", "#worker", "dialog"))
    page.context.set_offline(True)
    expect(outage).to_contain_text("did not answer")
    expect(worker).to_have_text("Not up to date")
    send(page, "I keep bees.")
    expect(page.locator("#messages")).to_contain_text("Not sent.")
    press(page, "Try again")
    press(page, "Add a memory")
    type_and_enter(page, "They sell honey.")
    expect(dialog).to_contain_text("did not answer")

    # It comes back with a new key, and at first without its stores.
    page.route("**/v1/me", lambda route: route.fulfill(status=503, body="<h1>Raw</h1>"))
    page.route(STREAM, lambda route: route.fulfill(status=401, json={"status": 401}), times=1)
    page.context.set_offline(False)
    expect(outage).to_contain_text("cannot do that just now")
    page.unroute("**/v1/me")
    expect(outage).to_be_hidden()
    page.keyboard.press("Enter")
    expect(page.locator("#memories")).to_contain_text("They sell honey.")

    press(page, "Send again")
    expect(page.locator(".inspect")).to_be_visible()
    expect(worker).to_have_text("Up to date")
    assert stored(client)[:-1] == ["I keep bees."]

    def degrade(route):
        route.fulfill(body=route.fetch().text().replace('"degraded":[]', '"degraded":["recall"]'))

    page.route(STREAM, degrade)
    say(page, "Hello.")
    expect(page.locator("#messages")).to_contain_text("degraded: recall")
    expect(page.locator("#given")).to_contain_text("nothing was recalled")


def test_the_chat_shows_what_is_stored_however_a_turn_ends(page, client):
    messages, bubbles = page.locator("#messages"), page.locator(".bubble")

    def shows_what_is_stored(count):
        expect(page.locator("#messages .actions")).to_have_count(count)
        expect(bubbles).to_have_text(stored(client))

    reply = hold(page, STREAM)
    page.locator("#draft").fill("A double click.")
    page.locator("#send").dblclick()
    route = reply()
    press(page, "New session")
    route.continue_()
    expect(page.locator("#totals")).to_have_text("2 messages in 1 session")
    expect(bubbles).to_have_count(0)
    page.locator("#welcome .choices button").click()
    expect(page.locator("#given q")).to_have_text("A double click.")
    shows_what_is_stored(2)

    reply = hold(page, STREAM)
    send(page, "I row on Sundays.")
    reply().fetch()
    press(page, "Stop")
    shows_what_is_stored(4)
    expect(messages.locator(".notice")).to_have_count(0)

    def fail_after_storing(route):
        asked = route.request.post_data_json
        question = {"id": asked["message_id"], "role": "user", "content": asked["message"]}
        client.post(f"/v1/sessions/{asked['session_id']}/messages", json={"messages": [question]})
        failed = 'event: error\ndata: {"status": 502, "detail": "The model is overloaded."}\n\n'
        route.fulfill(body='event: delta\ndata: {"text": "Half a"}\n\n' + failed)

    page.route(STREAM, fail_after_storing, times=1)
    send(page, "The model fails.")
    expect(messages).to_contain_text("No reply is stored. The model is overloaded.")
    say(page, "A later question.")
    shows_what_is_stored(7)
    page.reload()
    press(page, "Ask again")
    shows_what_is_stored(8)
    expect(messages.locator(".notice")).to_have_count(0)


def test_any_session_is_reached_by_title_and_a_long_one_from_its_end(page, client):
    bubbles, when = page.locator(".bubble"), "2026-01-01T00:00:00Z"
    record(client, "long", *(f"Line {n}" for n in range(130)), keep="transcript")
    source = {"session_id": "long", "message_id": "m3"}
    client.post("/v1/memories", json={"memories": [{"text": "Counts lines.", "sources": [source]}]})
    client.patch("/v1/sessions/long", json={"title": "The long one"})
    times = {"started_at": when, "active_at": when}
    old = [{"type": "session", "id": f"s{n}", "title": f"Old {n}.", **times} for n in range(210)]
    line = {"type": "message", "id": "m", "role": "user", "content": "Hi", "created_at": when}
    old += [line | {"session_id": f"s{n}", "seq": n + 1, "extraction": "done"} for n in range(210)]
    for records in (old[:200], old[200:400], old[400:]):
        client.post("/v1/import", json={"version": 1, "records": records}).raise_for_status()
    catch_up(page, client)

    page.locator("#sessions").click()
    expect(page.locator("dialog .choices li")).to_have_count(211)
    press(page, "Close")
    open_session(page, "the LONG")
    expect(bubbles).to_have_count(50)
    expect(bubbles.last).to_have_text("Line 129")
    expect(bubbles.last).to_be_in_viewport()
    press(page, "Show earlier messages")
    expect(bubbles).to_have_count(100)
    expect(page.get_by_text("Line 80", exact=True)).to_be_in_viewport()

    press(page, "New session")
    say(page, "Do I count lines?")
    assert client.get("/v1/me").json()["sessions"] == 212
    page.locator("#draft").fill("Half a thought")
    link = page.locator("#given").get_by_label("Show the message in The long one").first
    page.locator("#memories").get_by_label("Show the message in The long one").click()
    expect(page.locator("#messages > li:focus .bubble")).to_have_text("Line 3")
    expect(link).to_be_attached()
    expect(page.locator("#given q")).to_have_text("Do I count lines?")
    press(page, "Back to where you were")
    expect(bubbles.first).to_have_text("Do I count lines?")
    expect(page.locator("#draft")).to_have_value("Half a thought")
    expect(page.locator("#memories .link")).to_be_focused()


def test_one_memory_of_many_is_found_in_a_few_requests_and_deleted_in_place(page, client):
    cards, dialog, requests = page.locator("#memories > li"), page.locator("dialog"), []
    texts = ["Plays the oboe.", *(f"Keeps box {n} on shelf {n * 7}." for n in range(119))]
    client.post("/v1/memories", json={"memories": [{"text": text} for text in texts]})
    wait_for_worker(client, 90)
    page.route("**/v1/memories**", lambda route: (requests.append(route), route.fallback()))
    page.reload()
    expect(cards).to_have_count(50)
    page.get_by_label("Search memories").fill("oboe")
    expect(cards.locator("p")).to_have_text(["Plays the oboe."])
    assert len(requests) <= 6

    page.get_by_label("Search memories").fill("")
    expect(cards).to_have_count(50)
    press(page, "Show more")
    expect(cards).to_have_count(100)
    doomed, heir = (cards.nth(n).locator("p").inner_text() for n in (80, 81))
    press(page, f"Delete memory: {doomed}")
    expect(dialog).to_contain_text(doomed)
    place = scroll_top(page, "#known")
    page.keyboard.press("Escape")
    expect(page.get_by_label(f"Delete memory: {doomed}")).to_be_focused()
    page.keyboard.press("Enter")
    press(page, "Delete")
    expect(page.get_by_label(f"Delete memory: {heir}")).to_be_focused()
    assert scroll_top(page, "#known") == pytest.approx(place, abs=2)


def test_a_change_says_first_what_it_would_do(page, client):
    dialog = page.locator("dialog")
    record(client, "first", "I live in Lisbon.")
    record(client, "second", "I moved to Porto.")
    catch_up(page, client)

    press(page, "Add a fact")
    page.get_by_label("Key").fill("Location")
    page.get_by_label("Value").fill("Faro")
    press(page, "Save")
    expect(dialog).to_contain_text("location is already “Porto”")
    press(page, "Cancel")

    press(page, "Delete fact: location")
    expect(dialog.locator(".withdrawn")).to_contain_text("I moved to Porto.")
    expect(dialog).not_to_contain_text("Lisbon")
    page.get_by_label("Erase its history too").check()
    expect(dialog.locator(".deleted")).to_contain_text("Lisbon")
    press(page, "Cancel")

    open_session(page, "second")
    press(page, "Delete message: I moved to Porto.")
    expect(dialog.locator(".deleted")).to_contain_text("location: Porto")
    expect(dialog.locator(".restored")).to_contain_text("location: Lisbon")
    deleting = hold(page, re.compile(r"/messages/m0\??$"))
    press(page, "Delete")
    expect(page.get_by_role("button", name="Deleting…")).to_be_disabled()
    deleting().continue_()
    expect(page.locator("#facts")).to_contain_text("Lisbon")

    press(page, "Add a fact")
    page.get_by_label("Key").fill("location")
    page.get_by_label("Value").fill("Faro")
    press(page, "Save")
    press(page, "Replace")
    expect(page.locator("#facts")).to_contain_text("Faro")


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
