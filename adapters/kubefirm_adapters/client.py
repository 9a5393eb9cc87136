"""Posts JSON. It follows no redirect, and uses no proxy."""

from __future__ import annotations

import itertools
import json
import string
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from kubefirm_adapters import wire
from kubefirm_adapters.results import RunFailure

REPLY_LIMIT = 8 << 20  # bytes


class NoResponse(Exception):
    """No complete response was received."""


class HttpResponse(NamedTuple):
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def reason(self) -> str | None:
        """Set on the gateway's own errors, and on those of a provider that it recognises."""
        return self.headers.get(wire.REASON_HEADER)

    def json(self, parse_number: Callable[[str], Any] | None = None) -> dict[str, Any] | None:
        """The body, if it is a JSON object."""
        try:
            value = json.loads(self.body, parse_float=parse_number, parse_int=parse_number)
        except (ValueError, ArithmeticError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def error_message(self) -> str:
        """The message of an error in any of the usual shapes, or else the body."""
        fields = self.json() or {}
        error = fields.get("error") or fields
        message = error.get("message") if isinstance(error, dict) else error
        return str(message or self.body.decode(errors="replace").strip() or "(an empty body)")


def bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


def post(url: str, payload: object, headers: Mapping[str, str], *, timeout: float | None = None) -> HttpResponse:
    """A payload of bytes is JSON already."""
    data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    parts = urlsplit(url)
    target = quote(parts.path + (parts.query and f"?{parts.query}"), safe=string.punctuation) or "/"
    host = parts.netloc
    fields = {"content-type": b"application/json", "user-agent": b"kubefirm-runner"}
    fields.update((name.lower(), value.encode()) for name, value in headers.items())
    connection = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(host, timeout=timeout)
    try:
        connection.request("POST", target, data, fields)
        response = connection.getresponse()
        body = response.read(REPLY_LIMIT + 1)
    except (OSError, HTTPException) as error:
        raise NoResponse(f"no reply from {host}: {error}") from error
    finally:
        connection.close()
    if len(body) > REPLY_LIMIT:
        raise RunFailure("BadReply", f"the reply from {host} is larger than {REPLY_LIMIT >> 20} MiB")
    if response.length:
        raise NoResponse(f"the reply from {host} was cut short")
    return HttpResponse(response.status, response.headers, body)


def retry(
    send: Callable[[], HttpResponse],
    *,
    seconds: float,
    tries: int | None = None,
    delay: float = 0.1,
    is_transient: Callable[[HttpResponse], bool] = lambda response: response.status >= 500,
) -> HttpResponse:
    """Sends again after transient errors, with backoff. Returns the gateway's last response, or fails the run."""
    deadline = time.monotonic() + seconds
    attempts = itertools.count(1)

    def wait_for_retry(retry_after: float) -> bool:
        attempt = next(attempts)
        wait_seconds = max(min(delay * 2 ** (attempt - 1), 5), retry_after)
        if attempt == tries or time.monotonic() + wait_seconds > deadline:
            return False
        time.sleep(wait_seconds)
        return True

    while True:
        try:
            response = send()
        except NoResponse as error:
            if not wait_for_retry(0):
                raise RunFailure("GatewayUnreachable", str(error)) from error
        else:
            if response.ok or not is_transient(response) or not wait_for_retry(_retry_after(response)):
                return response


def _retry_after(response: HttpResponse) -> float:
    value = response.headers.get("Retry-After", "")
    try:
        return float(value)
    except ValueError:
        date = parsedate_tz(value)
        return mktime_tz(date) - time.time() if date else 0
