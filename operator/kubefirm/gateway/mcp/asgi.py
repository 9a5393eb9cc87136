"""Lets an ASGI application answer an aiohttp request, in one piece."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from aiohttp import web

Event = MutableMapping[str, Any]
App = Callable[[Event, Callable[[], Awaitable[Event]], Callable[[Event], Awaitable[None]]], Awaitable[None]]


async def respond(app: App, request: web.Request, body: bytes, *, state: dict[str, Any]) -> web.Response:
    scope = {
        "type": "http",
        "asgi": {"version": "3.0"},
        "http_version": "1.1",
        "scheme": request.scheme,
        "method": request.method,
        "path": request.path,
        "query_string": request.rel_url.raw_query_string.encode(),
        "headers": [(name.lower(), value) for name, value in request.raw_headers],
        "state": state,
    }
    incoming: asyncio.Queue[Event] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": body})
    sent: list[Event] = []

    async def send(event: Event) -> None:
        sent.append(event)

    await app(scope, incoming.get, send)
    start, *parts = sent
    return web.Response(
        status=start["status"],
        headers=[(name.decode(), value.decode()) for name, value in start.get("headers", ())],
        body=b"".join(part.get("body", b"") for part in parts),
    )
