"""Sends a reply's events, at the pace that its script asks for."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress

from aiohttp import web

from .calls import OutputEvent, Reply
from .script import Script

_CHECK_CONNECTION_SECONDS = 0.05


async def send(http: web.Request, events: Iterable[bytes], script: Script) -> web.StreamResponse:
    async def ready() -> AsyncIterator[bytes]:
        for event in events:
            yield event

    return await _write(http, ready(), script)


async def generate(
    http: web.Request, events: Iterable[bytes], reply: Reply, bill_output: Callable[[int], None]
) -> web.StreamResponse:
    """Produces the output at the script's speed, and stops when the connection drops."""
    speed, listed, began = reply.script.speed, list(events), time.monotonic()
    pieces = sum(isinstance(event, OutputEvent) for event in listed)

    async def produce(tokens: int) -> None:
        while (so_far := (time.monotonic() - began) * speed) < tokens:
            if http.transport is None or http.transport.is_closing():
                raise ConnectionResetError
            bill_output(int(so_far))
            await asyncio.sleep(min((tokens - so_far) / speed, _CHECK_CONNECTION_SECONDS))
        bill_output(tokens)

    async def paced() -> AsyncIterator[bytes]:
        sent = 0
        for event in listed:
            if isinstance(event, OutputEvent):
                sent += 1
                await produce(reply.output_tokens * sent // pieces)
            elif event is listed[-1]:  # a reply that is all reasoning has no pieces
                await produce(reply.output_tokens)
            yield event

    return await _write(http, paced(), reply.script)


async def _write(http: web.Request, events: AsyncIterator[bytes], script: Script) -> web.StreamResponse:
    response, written = web.StreamResponse(headers={"content-type": "text/event-stream"}), 0
    with suppress(ConnectionError):
        await response.prepare(http)
        while written != script.cut and (event := await anext(events, None)):
            if written and script.pause:
                await asyncio.sleep(script.pause)
            await response.write(event)
            written += 1
    if script.cut is not None:
        hang_up(http)
    return response


def hang_up(http: web.Request) -> None:
    if http.transport:
        http.transport.close()
