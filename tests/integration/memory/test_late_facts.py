"""A fact is deleted while the message that states it still waits for the worker."""

import json

import pytest

from tests.support.given import assistant, given
from tests.support.notation import notation_extractor


@pytest.fixture
def app(make_app):
    return make_app(extractor=notation_extractor(), window_messages=2)


@pytest.mark.parametrize("erase", ["true", "false"])
def test_the_value_goes_as_if_it_had_been_read_first(app, ada, erase):
    ada.record("s", "employer=Globex; +rows a kayak", assistant("Globex, nice"), "Thanks a lot")
    ada.delete(f"/v1/facts/Employer?erase={erase}")
    app.work()
    assert (ada.facts(), ada.memories(), given(ada, "globex")) == ({}, ["rows a kayak"], [])
    assert "Globex" not in (ada.context("s")["summary"] or "")
    history = [ada.memories(history=True), ada.call("GET", "/v1/facts/employer").body]
    assert ["Globex" in json.dumps(kept) for kept in history] == [erase == "false"] * 2
    assert ada.me()["pending"] == 0


@pytest.mark.parametrize("value", ["Globex", "Initech"])
def test_what_is_said_after_the_delete_holds(app, ada, value):
    ada.say("employer=Globex")
    ada.delete("/v1/facts/employer?erase=true")
    ada.say(f"employer={value}", session="later")
    app.work()
    assert ada.facts() == {"employer": value}
    assert ada.memories(history=True) == [f"employer is {value}"]
