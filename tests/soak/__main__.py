"""Plays many turns under faults, then looks for anything lost, doubled, leaked or brought back."""

import argparse
import math
import shutil
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.conftest import isolate_environment
from tests.soak.audit import VIOLATIONS, Audit, Findings, unfinished
from tests.soak.clients import Clients
from tests.soak.havoc import Havoc, hurry_the_queue
from tests.soak.ledger import Ledger
from tests.soak.steps import ROUND, Steps, plan
from tests.soak.watch import Watch
from tests.support.dependencies import Dependencies
from tests.support.s3 import run_s3
from twotier.local.stores.postgres import run_postgres
from twotier.local.stores.upstash import run_upstash

_CLIENTS = 16
_WINDOW_MESSAGES = 10
_SWEEP_EVERY_SECONDS = 20
_DRAIN_SECONDS = 300
_MAX_JOBS = 500


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--short", action="store_true", help="250 turns of 20 users")
    parser.add_argument("--turns", type=int, default=10_000, help="250 or more, of 50 users")
    parser.add_argument("--seed", type=int, default=1, help="of the requests and the faults")
    arguments = parser.parse_args()
    turns, users = (250, 20) if arguments.short else (arguments.turns, 50)
    print(f"Seed {arguments.seed}: {turns:,} turns, {users} users, {_CLIENTS} clients", flush=True)
    isolate_environment()
    folder, findings, began = Path(tempfile.mkdtemp(prefix="soak-")), Findings(), time.monotonic()
    ledger = Ledger()
    with _running(folder) as (dependencies, stack):
        planned = plan(arguments.seed, turns, users)
        counts = _soak(dependencies, stack, planned, arguments.seed, ledger, findings)
    counts["seconds"] = round(time.monotonic() - began)
    _report(counts, findings)
    if any(findings.by_kind.values()):
        (folder / "ledger.txt").write_text(str(ledger))
        sys.exit(f"FAILED. The ledger, the logs and the database are in {folder}")
    shutil.rmtree(folder)


@contextmanager
def _running(folder):
    with ExitStack() as parts:
        postgres = parts.enter_context(run_postgres(folder, durable=False))
        upstash, s3 = parts.enter_context(run_upstash(folder)), parts.enter_context(run_s3())
        dependencies = parts.enter_context(Dependencies(postgres.url(), upstash, s3))
        serving = dependencies.serving(
            folder / "stack", _SWEEP_EVERY_SECONDS, window_messages=_WINDOW_MESSAGES
        )
        yield dependencies, parts.enter_context(serving)


def _soak(dependencies, stack, planned, seed, ledger, findings):
    havoc = Havoc(dependencies, stack, seed)
    clients = Clients(stack, Watch(dependencies, ledger, findings), findings)
    steps = Steps(clients, ledger, findings)
    hurry_the_queue(dependencies)
    with _progress(steps, dependencies), havoc.raging():
        clients.play((steps.run(*step) for step in _paced(planned, dependencies)), _CLIENTS)
    clients.play([], _CLIENTS)
    _drain(dependencies, stack)
    audit = Audit(dependencies, clients, ledger, findings, _WINDOW_MESSAGES)
    audit.run(steps.unmirrored)
    for kind in ROUND.keys() - steps.done.keys():
        findings.add("untried", kind)
    served = {f"requests failed at {n}": p.faults_served for n, p in dependencies.proxies.items()}
    parts = (steps.done, clients.counts, havoc.counts, served, audit.counts)
    return {name: part[name] for part in parts for name in sorted(part)}


def _paced(steps, dependencies):
    """Lets the worker keep up, so that it meets the faults too. A long queue also slows moto."""
    for number, step in enumerate(steps):
        give_up_at = time.monotonic() + _DRAIN_SECONDS
        while number % 50 == 0 and dependencies.jobs_in(dependencies.queue_url) > _MAX_JOBS:
            if time.monotonic() > give_up_at:
                return  # the audit reports the queue
            time.sleep(0.5)
        yield step


@contextmanager
def _progress(steps, dependencies):
    stopped = threading.Event()

    def show():
        while not stopped.wait(30):
            jobs = dependencies.jobs_in(dependencies.queue_url)
            print(
                f"{steps.done['record'] + steps.done['chat']:,} turns, {jobs} jobs queued",
                flush=True,
            )

    threading.Thread(target=show, daemon=True).start()
    try:
        yield
    finally:
        stopped.set()


def _drain(dependencies, stack):
    """Gives up only when the work has stopped shrinking, so that a slow machine does not fail."""
    least, deadline = math.inf, math.inf
    # Twice in a row, because a job moves between the places that are looked at.
    while left := unfinished(dependencies) or unfinished(dependencies):
        if sum(left.values()) < least:
            least, deadline = sum(left.values()), time.monotonic() + _DRAIN_SECONDS
        if time.monotonic() > deadline:
            return
        if not dependencies.jobs_in(dependencies.queue_url):
            stack.sweep.invoke({})
        time.sleep(1)


def _report(counts, findings):
    for name, count in counts.items():
        print(f"{count:>9,}  {name}")
    print()
    for kind, examples in findings.by_kind.items():
        print(f"{len(examples):>9,}  {VIOLATIONS[kind]}")
        for example in sorted(examples)[:5]:
            print(f"{'':>13}{example}")


if __name__ == "__main__":
    main()
