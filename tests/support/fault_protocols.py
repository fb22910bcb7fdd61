"""The little that a fault proxy must know of HTTP and of Postgres's wire protocol."""

import json
import re
import struct

_LENGTH = re.compile(rb"(?im)^content-length: *(\d+)")
_EXPECT = b"Expect: 100-continue\r\n"


class Http:
    @staticmethod
    def requests(client):
        """Each whole request, as bytes."""
        with client.makefile("rb") as lines:
            while head := _head(lines):
                if _EXPECT in head:
                    client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
                length = int(found[1]) if (found := _LENGTH.search(head)) else 0
                if len(body := lines.read(length)) < length:
                    return
                yield head.replace(_EXPECT, b"") + body

    @staticmethod
    def refusal(status):
        body = json.dumps({"error": {"code": status, "message": "A fault."}}).encode()
        head = (
            f"HTTP/1.1 {status} Fault\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        return head.encode() + body

    @staticmethod
    def kept_alive(reply):
        """moto's S3 closes its connection after each reply. The real one does not."""
        return reply.replace(b"\r\nConnection: close\r\n", b"\r\n", 1)


def _head(lines):
    head = b""
    while line := lines.readline():
        head += line
        if line == b"\r\n":
            return head
    return b""


class Postgres:
    @staticmethod
    def requests(client):
        """The driver sends each statement at once, and then waits."""
        while request := client.recv(1 << 16):
            yield request

    @staticmethod
    def refusal(status):
        code = {429: b"53300", 500: b"57P03"}[status]
        fields = b"SFATAL\0VFATAL\0C%b\0MA fault.\0\0" % code
        return b"E" + struct.pack("!I", len(fields) + 4) + fields

    @staticmethod
    def kept_alive(reply):
        return reply
