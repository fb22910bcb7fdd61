"""Random histories, checked against a simple model of what should be current."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.notation import notation_extractor

WINDOW = 3
START = datetime(2024, 1, 1, tzinfo=UTC)
NOW = 1000  # in days from START, like every time here

sessions = st.sampled_from("ab")
keys = st.sampled_from(["city", "diet"])
values = st.sampled_from(["x", "y", "z", ""])
days = st.integers(0, 3)
picks = st.integers(0, 100)


@dataclass
class Said:
    """A message, or with no session a direct edit."""

    session: str | None
    id: str
    key: str
    value: str
    day: int
    arrival: int
    read: bool = False
    withdrawn: bool = False

    @property
    def text(self):
        return f"{self.key}={self.value}; number {self.arrival}"

    def body(self):
        time = (START + timedelta(days=self.day)).isoformat()
        return {"id": self.id, "role": "user", "content": self.text, "created_at": time}


class Memory(RuleBasedStateMachine):
    def __init__(self, app):
        super().__init__()
        self.app, self.user = app, app.user()
        self.arrivals = count()
        self.live, self.ever_sent = [], []

    def messages(self, session=None):
        return [said for said in self.live if said.session and session in (None, said.session)]

    def read(self):
        return sorted((s for s in self.live if s.read), key=lambda said: (said.day, said.arrival))

    def send(self, session, message_id, key, value, day):
        arrival = next(self.arrivals)
        said = Said(session, message_id or f"m{arrival}", key, value, day, arrival)
        self.user.record(session, said.body())
        self.live.append(said)
        self.ever_sent.append(said)

    @rule(session=sessions, key=keys, value=values, day=days)
    def record_in_any_order_of_time(self, session, key, value, day):
        self.send(session, None, key, value, day)

    @precondition(lambda self: self.ever_sent)
    @rule(session=sessions, shuffle=st.randoms(use_true_random=False))
    def resend_all_that_was_ever_sent(self, session, shuffle):
        bodies = [said.body() for said in self.ever_sent if said.session == session]
        shuffle.shuffle(bodies)
        if bodies:
            self.user.record(session, *bodies)

    @precondition(lambda self: self.messages())
    @rule(pick=picks, and_later=st.booleans(), edit_to=st.none() | st.tuples(keys, values, days))
    def delete_or_edit_a_message(self, pick, and_later, edit_to):
        target = self.messages()[pick % len(self.messages())]
        path = f"/v1/sessions/{target.session}/messages/{target.id}"
        self.user.delete(f"{path}?and_later={str(and_later).lower()}")
        later = [said for said in self.messages(target.session) if said.arrival > target.arrival]
        gone = [target, *later] if and_later else [target]
        self.live = [said for said in self.live if said not in gone]
        if edit_to:
            self.send(target.session, target.id, *edit_to)

    @precondition(lambda self: len(self.messages()) > WINDOW)
    @rule(session=sessions)
    def delete_a_session(self, session):
        self.user.delete(f"/v1/sessions/{session}")
        self.live = [said for said in self.live if said.session != session]

    @precondition(lambda self: len(self.messages()) > 2)
    @rule(key=keys, value=values)
    def edit_a_fact_directly(self, key, value):
        if not value:
            stated = [said for said in self.read() if said.key == key]
            last = [said.value for said in stated if said.value][-1:]
            for said in stated:
                said.withdrawn |= said.value in (*last, stated[-1].value)
        self.user.ok("PUT" if value else "DELETE", f"/v1/facts/{key}", {"value": value})
        self.live.append(Said(None, "", key, value, NOW, next(self.arrivals), read=True))

    @rule()
    def run_the_worker(self):
        self.app.work()
        for said in self.live:
            said.read = True
        assert (self.user.me()["pending"], self.user.me()["failed"]) == (0, 0)
        for session in "ab":
            # A summary may reach into a window that deletes have moved back.
            texts = [said.text for said in self.messages(session) if not said.withdrawn]
            due = sum(not said.withdrawn for said in self.messages(session)[:-WINDOW])
            summary = self.user.context(session)["summary"]
            covered = summary.split(" | ") if summary else []
            assert covered == texts[: max(len(covered), due)]

    @invariant()
    def agrees_with_the_model(self):
        read = self.read()
        facts = {key: value for key, value in {s.key: s.value for s in read}.items() if value}
        stated = {(s.key, s.value) for s in read if s.session and s.value}
        assert self.user.facts() == facts
        assert self.user.memories(history=True) == sorted(f"{k} is {v}" for k, v in stated)
        assert self.user.memories() == sorted(f"{k} is {v}" for k, v in stated & facts.items())
        for session in "ab":
            texts = [said.text for said in self.messages(session)]
            # Straight from Redis: a context would repair it first.
            held = self.app.services.cache.read(self.user.key, session)
            window = [message.content for message in held.window.messages] if held.window else []
            assert (self.user.transcript(session), window) == (texts, texts[-WINDOW:])
            assert (held.profile.values if held.profile else {}) == facts


def test_any_history_agrees_with_the_model(make_app):
    app = make_app(extractor=notation_extractor(), window_messages=WINDOW)
    quick = settings(
        max_examples=20,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Memory(app), settings=quick)
