"""Random edits and removals: a removed marker word is given nowhere, and every other is found."""

import re
from dataclasses import dataclass, field
from itertools import count

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.app import ScriptedExtractor
from tests.support.given import assistant, memory_path, tool_turn
from tests.support.judge import judging_extractor
from tests.support.transfer import export_pages, import_pages

MARKER = re.compile(r"zq\d+x")

sessions = st.sampled_from("ab")
replies = st.sampled_from([lambda _: [], lambda word: [assistant(f"Noted {word}")], tool_turn])
picks = st.integers(0, 100)


def judge(request):
    """An extractor that is never wrong: a text states what its markers stand for."""
    if request.messages and request.messages[0].rewords:
        [wording] = request.messages
        key, _, value = wording.text.partition(" is ")
        return {"facts": [{"key": key, "value": value, "sources": [wording.number]}] * bool(value)}
    words = MARKER.findall(" ".join(check.text for check in request.checks))
    return judging_extractor(*words).script(request)


@dataclass
class Thing:
    """A memory, or with a key a fact and the memory that restates it."""

    word: str
    key: str | None
    sources: list = field(default_factory=list)
    is_read: bool = False
    is_repeated: bool = False

    @property
    def said(self):
        return f"{self.key}={self.word}" if self.key else f"+likes {self.word}"


class Removals(RuleBasedStateMachine):
    def __init__(self, app):
        super().__init__()
        self.app, self.user = app, app.user()
        self.numbers = count()
        self.kept, self.removed = [], []
        self.left_to_worker = []

    def thing(self, is_fact):
        number = next(self.numbers)
        return Thing(f"zq{number}x", f"key{number}" if is_fact else None)

    def say(self, session, things, reply):
        said = "; ".join(thing.said for thing in things)
        message_id = self.user.record(session, said, *reply(things[0].word))["ids"][0]
        for thing in things:
            thing.sources.append(f"/v1/sessions/{session}/messages/{message_id}")
        self.kept += things

    def read(self, facts_only=False):
        return [thing for thing in self.kept if thing.is_read and (thing.key or not facts_only)]

    def take(self, things, pick):
        thing = things[pick % len(things)]
        self.kept.remove(thing)
        return thing

    def remove(self, thing, at_once):
        (self.removed if at_once else self.left_to_worker).append(thing)

    @initialize()
    def begin(self):
        self.state_two_things("a", True, tool_turn)
        self.state_two_things("b", True, tool_turn)
        self.run_the_worker()

    @rule(session=sessions, is_fact=st.booleans(), reply=replies)
    def state_two_things(self, session, is_fact, reply):
        self.say(session, [self.thing(is_fact), self.thing(False)], reply)

    @precondition(lambda self: self.kept)
    @rule(session=sessions, pick=picks)
    def have_a_reply_repeat_one(self, session, pick):
        thing = self.kept[pick % len(self.kept)]
        self.user.record(session, "Any ideas?", assistant(f"Given {thing.word}, yes"))
        thing.is_repeated = True

    @precondition(lambda self: self.removed)
    @rule(session=sessions, pick=picks, reply=replies)
    def say_a_removed_one_again(self, session, pick, reply):
        old = self.removed.pop(pick % len(self.removed))
        # It may have been reworded, or have sources that are withdrawn. This one starts afresh.
        key = old.key and f"key{next(self.numbers)}"
        self.say(session, [Thing(old.word, key, ["earlier"])], reply)

    @precondition(lambda self: self.read())
    @rule(pick=picks)
    def delete_a_memory(self, pick):
        thing = self.take(self.read(), pick)
        self.user.delete(memory_path(self.user, thing.word))
        self.remove(thing, at_once=not thing.is_repeated)

    @precondition(lambda self: self.read(facts_only=True))
    @rule(pick=picks, erase=st.sampled_from(["true", "false"]))
    def delete_a_fact(self, pick, erase):
        thing = self.take(self.read(facts_only=True), pick)
        self.user.delete(f"/v1/facts/{thing.key}?erase={erase}")
        self.remove(thing, at_once=not thing.is_repeated)

    @precondition(lambda self: self.kept)
    @rule(session=sessions, pick=picks, reply=replies)
    def ask_to_forget(self, session, pick, reply):
        thing = self.take(self.kept, pick)
        self.user.record(session, f"Please forget {thing.word}", *reply(thing.word))
        self.remove(thing, at_once=False)

    @precondition(lambda self: self.read())
    @rule(pick=picks)
    def reword_a_memory(self, pick):
        old = self.take(self.read(), pick)
        new = Thing(self.thing(False).word, old.key, ["an edit"])
        text = f"{new.key} is {new.word}" if new.key else f"likes {new.word}"
        self.user.ok("PATCH", memory_path(self.user, old.word), {"text": text})
        self.kept.append(new)
        self.remove(old, at_once=not (old.key or old.is_repeated))

    @precondition(lambda self: self.read(facts_only=True))
    @rule(pick=picks)
    def set_a_fact(self, pick):
        old, new = self.take(self.read(facts_only=True), pick), self.thing(False)
        self.user.ok("PUT", f"/v1/facts/{old.key}", {"value": new.word})
        assert self.user.facts()[old.key] == new.word
        assert old.word not in str(self.user.memories())

    @precondition(lambda self: any(len(t.sources) == 1 and "/" in t.sources[0] for t in self.kept))
    @rule(pick=picks)
    def delete_a_message(self, pick):
        paths = [t.sources[0] for t in self.kept if len(t.sources) == 1 and "/" in t.sources[0]]
        path = paths[pick % len(paths)]
        self.user.delete(path)
        for thing in [thing for thing in self.kept if thing.sources == [path]]:
            self.kept.remove(thing)
            if not thing.is_repeated:
                self.remove(thing, at_once=True)

    @rule()
    def move_by_export_and_import(self):
        pages, self.user = export_pages(self.user), self.app.user()
        import_pages(self.user, pages)

    @rule()
    def run_the_worker(self):
        self.app.work()
        assert (self.user.me()["pending"], self.user.me()["failed"]) == (0, 0)
        self.removed += self.left_to_worker
        self.left_to_worker = []
        current = f"{self.user.facts()} {self.user.memories()}"
        for thing in self.kept:
            thing.is_read = True
            assert thing.word in current
            assert thing.word in self.user.context("elsewhere", thing.word)["system"]

    @invariant()
    def gives_nothing_that_was_removed(self):
        if words := {thing.word for thing in self.removed}:
            query = " ".join(sorted(words))
            contexts = [self.user.context("elsewhere", q) for q in (query, "What did we discuss?")]
            notes = [
                self.user.get("/v1/sessions"),
                *(self.user.context(s)["summary"] for s in "ab"),
            ]
            given = f"{contexts} {notes} {self.user.recall(query, top_k=50)}"
            assert words & set(MARKER.findall(given)) == set(), given

    def teardown(self):
        self.run_the_worker()
        self.gives_nothing_that_was_removed()


def test_after_any_history_only_what_was_removed_is_gone(make_app):
    app = make_app(extractor=ScriptedExtractor(judge), window_messages=3)
    quick = settings(
        max_examples=5,
        stateful_step_count=12,
        derandomize=True,
        phases=[Phase.generate],  # shrinking a failure takes minutes
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Removals(app), settings=quick)
