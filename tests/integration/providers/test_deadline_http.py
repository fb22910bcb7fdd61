import ipaddress
import socket
import ssl
import threading
import time
from datetime import timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.loopback import LoopbackServer
from twotier.adapters.providers import deadline_http
from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.models.basics import now


class Echo(LoopbackServer):
    def serve(self, request, exchange):
        if request.path == "/drip":
            exchange.send_chunks("text/plain", drip(exchange))
        else:
            exchange.send_json(200, request.body)


def drip(exchange):
    while not exchange.hung_up_within(0.01):
        yield b"x"


def post(url, seconds=20, body=None):
    with client_for(url) as client, Deadline(seconds) as deadline:
        return deadline.run(lambda: client.post(url, json=body))


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now() - day, now() + day)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path = tmp_path / "server.pem"
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


@pytest.fixture
def https_server(certificate):
    server = Echo()
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(certificate)
    deadline_http._trusting.cache_clear()
    with server:
        yield server
    deadline_http._trusting.cache_clear()


def test_https_carries_a_large_body_to_a_trusted_server(monkeypatch, certificate, https_server):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    body = {"text": "猫" * 100_000}
    assert post(https_server.url, body=body).json() == body


def test_https_sends_nothing_to_an_untrusted_server(https_server):
    with pytest.raises(httpx2.TransportError):
        post(https_server.url)
    assert https_server.requests == []


def test_https_sends_nothing_to_a_server_of_another_name(monkeypatch, certificate, https_server):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with pytest.raises(httpx2.TransportError):
        post(https_server.url.replace("127.0.0.1", "localhost"))
    assert https_server.requests == []


def test_the_deadline_ends_a_body_that_never_stops():
    with Echo() as server, pytest.raises(httpx2.TimeoutException):
        post(f"{server.url}/drip", 0.1)


def test_the_deadline_ends_a_name_lookup_that_hangs(monkeypatch):
    over = threading.Event()
    with Echo() as server:
        monkeypatch.setattr(socket, "getaddrinfo", lambda *args: over.wait() and [])
        with pytest.raises(httpx2.TimeoutException):
            post(server.url, 0.1)
    over.set()


def test_time_spent_before_the_first_request_does_not_count():
    deadline = Deadline(0.05)
    time.sleep(0.06)
    assert deadline.remaining_seconds() > 0
