"""Children that cannot be brought back. Those that can are in tests/e2e/test_dev.py."""

from contextlib import closing

import pytest

from tests.support.stack import eventually
from twotier.local import supervisor
from twotier.local.processes import ChildProcess


@pytest.mark.parametrize("answers", [False, True], ids=["never starts", "dies once started"])
def test_it_gives_up_and_shows_the_log(tmp_path, monkeypatch, caplog, answers):
    monkeypatch.setattr(supervisor, "_PAUSES_SECONDS", (0, 0, 0))
    log = tmp_path / "log"

    def launch():
        return ChildProcess(["/bin/sh", "-c", "echo disk is full; sleep 0.1"], log, "TERM")

    with closing(supervisor.Supervisor("Store", launch(), log, launch, lambda: answers)) as kept:
        eventually(lambda: "left stopped" in caplog.text)
        kept.revive()
    assert log.read_text().count("disk is full") == 4
    assert caplog.messages[-1].endswith("disk is full")


def test_closing_it_during_a_restart_leaves_no_process(tmp_path):
    launched = []

    def launch():
        launched.append(ChildProcess(["/bin/sleep", "100"], tmp_path / "log", "TERM"))
        return launched[-1]

    with closing(supervisor.Supervisor("Store", launch(), tmp_path, launch, lambda: False)):
        launched[0].process.kill()
        eventually(lambda: len(launched) == 2)
    assert [child.process.poll() is None for child in launched] == [False, False]
