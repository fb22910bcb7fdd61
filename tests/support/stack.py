"""Talks to a running local stack as an app's server would."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import httpx


def client_for(stack, user_id=None):
    """An HTTP client for one user: a new one, unless named. `stack` needs `url` and `api_key`."""
    headers = {"Authorization": f"Bearer {stack.api_key}", "X-User-Id": user_id or uuid4().hex}
    return httpx.Client(base_url=stack.url, headers=headers, timeout=35, trust_env=False)


def eventually(condition, seconds=30):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return result


def wait_for_worker(client, seconds=30):
    eventually(lambda: client.get("/v1/me").raise_for_status().json()["pending"] == 0, seconds)


def running_processes():
    """Each live process's parent, by pid."""
    if sys.platform == "linux":  # where slim images have no `ps`
        rows = []
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                state, parent = (path / "stat").read_text().rpartition(")")[2].split()[:2]
                rows.append((path.name, parent, state))
    else:
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
        rows = map(str.split, table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def is_running(pid):
    return pid in running_processes()


def descendants(pid):
    parents, found = running_processes(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}
