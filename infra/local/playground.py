"""Serves the playground: its page, and a key that only that page can read."""

import hmac
import re
import secrets
from importlib.resources import files

from starlette.responses import JSONResponse, Response

from twotier.adapters.providers.table import CHOOSING_KEYS, chat_provider
from twotier.settings import Settings

from .env_file import describe
from .loopback import Request, error_response

_PREFIX = "/playground/"
_FILE_NAME = re.compile(r"[a-z]+\.(html|css|js)")
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
# Fewer names than the API answers to: no DNS server has a say in these.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Playground:
    """The page's key lasts for this run. The server key may be a deployment's, so it stays here."""

    def __init__(self, named: Settings, server_key: str) -> None:
        self._server_key = server_key
        self._page_key = secrets.token_urlsafe(32)
        self._about = {
            "offline": chat_provider(named) is None,
            "parts": describe(named),
            "modelKeys": CHOOSING_KEYS,
        }

    def respond(self, request: Request) -> Response | None:
        """None if the request is not for the playground."""
        path = request.path
        if request.method not in ("GET", "HEAD") or not (path == "/" or path.startswith(_PREFIX)):
            return None
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            return error_response(403, "The playground answers only as 127.0.0.1 or localhost.")
        name = "index.html" if path == "/" else path.removeprefix(_PREFIX)
        return self._setup(request) if name == "setup" else _file(name)

    def swap_key(self, request: Request) -> None:
        """Puts the server key in the place of the page's."""
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if hmac.compare_digest(offered, f"Bearer {self._page_key}".encode()):
            request.headers["Authorization"] = f"Bearer {self._server_key}"

    def _setup(self, request: Request) -> Response:
        # Another origin cannot send this header without a preflight, and none is ever granted.
        asked_by_script = request.headers.get("X-Playground") == "1"
        same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
        if not (asked_by_script and same_origin):
            return error_response(403, "Only the playground's own page may ask for this.")
        return JSONResponse({"key": self._page_key, **self._about}, headers=_SECURITY_HEADERS)


def _file(name: str) -> Response:
    plain, file = _FILE_NAME.fullmatch(name), files(__package__) / "page" / name
    if not plain or not file.is_file():
        return error_response(404, "The playground has no such file.")
    return Response(file.read_bytes(), headers=_SECURITY_HEADERS, media_type=_TYPES[plain[1]])
