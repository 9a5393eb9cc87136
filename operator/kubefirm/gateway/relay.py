"""Call and settle: one admitted call, from the request to the provider until its cost is booked."""

import asyncio
import time
from contextlib import suppress

import aiohttp
from aiohttp import web

from kubefirm.gateway import forwarding, metrics, room
from kubefirm.gateway.admission import Permit
from kubefirm.gateway.books import Books, settlement_of
from kubefirm.gateway.dialects import error_message
from kubefirm.gateway.refusals import Refused
from kubefirm.gateway.transcript import Exchange, Transcript


class Relay:
    def __init__(self, request: web.Request, permit: Permit) -> None:
        self._request, self._permit, self._call = request, permit, permit.call
        self._reader = permit.call.dialect.reader(permit.call.body)
        self._stream: web.StreamResponse | None = None
        self._withheld: list[bytes] | None = [] if permit.call.caller.screen.withholds else None
        self._billed = False
        self.error: str | None = None

    async def run(self, upstream: aiohttp.ClientSession, books: Books, transcript: Transcript) -> web.StreamResponse:
        call, permit, reader = self._call, self._permit, self._reader
        began = time.monotonic()
        failure = None
        try:
            async with asyncio.timeout(permit.seconds):
                response = await self._exchange(upstream)
        except (aiohttp.ClientError, TimeoutError, Refused) as error:
            if isinstance(error, forwarding.NEVER_SENT):
                self._billed = False
            failure = forwarding.explain(error, call.route).with_traceback(None)  # or a cycle would keep the body
            self.error = str(failure)
        finally:
            cut_short = permit.if_cut_short if reader.hit_cap else None
            ended = time.monotonic()
            settlement = settlement_of(permit.hold_id, call.tariff, reader.usage, billed=self._billed)
            await books.settle(call.caller.bearer, settlement, cut_short)

        self.error = self.error or (reader.error and forwarding.redact(reader.error.encode(), call.key).decode())
        metrics.count_call(call.dialect.name, ended - began, reader.usage, ok=not self.error, billed=self._billed)
        reply = reader.reply
        if blocked := await call.caller.screen.reply(call.body["model"], reader):
            failure, reply, self.error = blocked, [], str(blocked)
        transcript.add(
            call.caller,
            Exchange(permit.hold_id, call.dialect, call.body, began, ended, reply, reader.usage, self.error),
        )
        if self._stream is not None:
            room.hurry(self._request, self._stream)
        if self._stream is not None and self._withheld is not None:
            if blocked or not reader.finished:  # part of an answer cannot be judged
                raise failure or Refused(502, "ProviderFailed", self.error or "")
            events, self._withheld = b"".join(self._withheld), None
            await self._send(events)
        if self._stream is not None:
            if failure and not reader.finished:
                await self._send(call.dialect.stream_error(reason=failure.reason, message=str(failure)))
            else:
                await self._send(reader.flush())
            return self._stream
        if failure:
            raise failure
        return response

    async def _exchange(self, upstream: aiohttp.ClientSession) -> web.StreamResponse:
        call, reader = self._call, self._reader
        data = forwarding.encode(call.dialect.prepare(call.body, cap=self._permit.cap, provider=call.route))
        self._billed = True  # from here on, unless it is known not to be
        async with upstream.post(
            forwarding.url_for(self._request, call.route, call.dialect.path),
            data=data,
            headers=call.headers,
            allow_redirects=False,
        ) as reply:
            if reply.status >= 300:
                self._billed = reply.status in forwarding.MAY_HAVE_RUN
                data = await forwarding.read(reply, call.route, call.key)
                self.error = f"{reply.status}: {error_message(data)}"
                return forwarding.passed_back(reply, data)
            if reply.content_type != "text/event-stream":
                data = await forwarding.read(reply, call.route, call.key)
                reader.whole(data)
                return forwarding.passed_back(reply, data)

            self._stream = web.StreamResponse(headers=forwarding.headers(reply) | {"Cache-Control": "no-cache"})
            async for chunk in forwarding.chunks(reply, call.route):
                events = reader.feed(chunk)
                await room.take_for_reply(self._weight(chunk, events))
                await self._send(events)
            if not reader.finished and reader.error is None:
                raise Refused(502, "ProviderFailed", f"Provider {call.route.name} ended its stream early.")
            return self._stream

    def _weight(self, chunk: bytes, events: bytes) -> int:
        """Of ordinary events only the text is kept. A long one, or one that is dense with objects, counts in full."""
        if not events or 16 * chunk.count(b"{") > len(chunk):
            return room.weight(chunk)
        return len(chunk) * (2 if self._withheld is None else 4)

    async def _send(self, data: bytes) -> None:
        """If the client has hung up, the reply is read to its end all the same: that is where its usage is."""
        if self._withheld is not None:
            self._withheld.append(data)
        elif self._stream is not None:
            with suppress(ConnectionError):
                if not self._stream.prepared:
                    await self._stream.prepare(self._request)
                if data:
                    await self._stream.write(data)
