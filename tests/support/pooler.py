"""pgbouncer in transaction mode, standing in for Neon's pooler."""

import os
import shutil
import socket
from contextlib import contextmanager
from dataclasses import replace

import pytest

from twotier.local.processes import ChildProcess, start_server, write_private

_SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
max_client_conn = 500
; Whatever relies on the state of a connection fails at once, instead of now and then.
server_round_robin = 1
server_reset_query_always = 1
server_idle_timeout = 10
log_connections = 0
log_disconnections = 0
"""


@contextmanager
def run_pooler(server, folder):
    """Gives `server` with the pooler's port in its place."""
    program, log = _program(), folder / "pgbouncer.log"
    write_private(folder / "users.txt", f'"twotier" "{server.password}"\n')
    # It refuses to serve as root. Given a user, it reads its files and then becomes that user.
    as_nobody = ["--user", "nobody"] if os.geteuid() == 0 else []

    def launch(port):
        (folder / "pgbouncer.ini").write_text(_SETTINGS.format(server_port=server.port, port=port))
        return ChildProcess([program, *as_nobody, "pgbouncer.ini"], log, "TERM", cwd=folder, env={})

    pooler, port = start_server("pgbouncer", launch, _listens, log)
    try:
        yield replace(server, port=port)
    finally:
        pooler.stop()


def _program():
    if found := shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin"):
        return found
    missing = "--pooled needs pgbouncer: `apt-get install pgbouncer` or `brew install pgbouncer`."
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(missing)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
