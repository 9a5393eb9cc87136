"""The HTTP server, and who may use it: only a page of its own that was opened with the token."""

import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from kubefirm.api.names import PLURALS
from kubefirm.client import Client, StatusError, UserError, approvals
from kubefirm.dashboard import pages

MAX_BODY_BYTES = 65_536
_STATIC = {
    "/": ("index.html", "text/html"),
    "/app.js": ("app.js", "text/javascript"),
    "/morph.js": ("morph.js", "text/javascript"),
    "/app.css": ("app.css", "text/css"),
    "/icon.svg": ("icon.svg", "image/svg+xml"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


class DashboardServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, client: Client, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _RequestHandler)
        self.client, self.token = client, secrets.token_urlsafe(32)
        # The token is no cookie, because a browser sends those to every port of a host, other users' included.
        self.url = f"http://127.0.0.1:{self.server_port}/#token={self.token}"


class _RequestHandler(BaseHTTPRequestHandler):
    server: DashboardServer
    timeout = 30

    def do_GET(self) -> None:
        self._respond(self._get)

    def do_POST(self) -> None:
        self._respond(self._post)

    def log_message(self, format: str, *args: Any) -> None:  # noqa: A002
        """Failures are shown in the page."""

    def _respond(self, handle: Callable[[], tuple[str, str]]) -> None:
        try:
            self._check_origin()
            status, (text, media_type) = 200, handle()
        except StatusError as error:
            status, text, media_type = error.status, str(error), "text/plain"
        except UserError as error:
            status, text, media_type = 409 if self.command == "POST" else 502, str(error), "text/plain"
        except Exception as error:
            status, text, media_type = 500, f"This is a bug: {type(error).__name__}: {error}", "text/plain"
        body = text.encode(errors="backslashreplace")
        headers = _HEADERS | {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        with suppress(ConnectionError):  # the user went on to another page
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def _check_origin(self) -> None:
        host, port = self.headers.get("Host"), self.server.server_port
        if host not in (f"127.0.0.1:{port}", f"localhost:{port}"):  # another site's name can resolve to this address
            raise StatusError(403, f"The dashboard answers only at 127.0.0.1:{port}.")
        origin = self.headers.get("Origin")
        if origin != f"http://{host}" and (origin or self.command == "POST"):
            raise StatusError(403, "The dashboard answers only its own pages.")

    def _check_token(self) -> None:
        given = self.headers.get("Authorization", "")
        if not secrets.compare_digest(given.encode(), f"Bearer {self.server.token}".encode()):
            raise StatusError(401, "Open the whole link that `kubectl firm dashboard` printed.")

    def _get(self) -> tuple[str, str]:
        path, _, query = self.path.partition("?")
        if path in _STATIC:
            name, media_type = _STATIC[path]
            return (files(__package__) / "static" / name).read_text(encoding="utf-8"), media_type
        self._check_token()
        if (page := path.removeprefix("/pages/")) not in pages.PAGES:
            raise StatusError(404, "There is no such page.")
        return pages.render(self.server.client, page, dict(parse_qsl(query))), "text/html"

    def _post(self) -> tuple[str, str]:
        self._check_token()
        if self.path != "/decisions":
            raise StatusError(404, "There is no such action.")
        match self._body():
            case {
                "kind": str(kind),
                "name": str(name),
                "request": str(request),
                "verdict": "approve" | "reject" as verdict,
                "note": str(note),
            } if kind in PLURALS:
                client, approve = self.server.client, verdict == "approve"
                approvals.decide(client, kind, name, request, approve=approve, note=note.strip())
                return f"{'Approved' if approve else 'Rejected'} by {client.user}: {kind.lower()}/{name}", "text/plain"
        raise StatusError(400, "A decision has a kind, a name, a request, a verdict and a note.")

    def _body(self) -> object:
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", ""))) <= MAX_BODY_BYTES:
                raise StatusError(413, f"A decision has {MAX_BODY_BYTES:,} bytes at most.")
            return json.loads(self.rfile.read(length))
        except (ValueError, RecursionError):
            return None
