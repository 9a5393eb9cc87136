"""Sends one request to one provider, and judges the reply by its content: did it succeed, and is it charged for?"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from typing import Protocol

import aiohttp

from kubefirm.api.vendors import Vendor
from kubefirm.gateway.http.errors import HttpError
from kubefirm.gateway.providers import errors
from kubefirm.gateway.providers.client import NEVER_SENT, ProviderClient, Reply, encode, reply_headers
from kubefirm.gateway.providers.json_values import Json, canonical
from kubefirm.gateway.providers.wire_format import WireFormat
from kubefirm.rules.billing.tariffs import Usage
from kubefirm_adapters import wire

WITHHOLD_SECONDS, WITHHOLD_BYTES = 10.0, 2**20  # then a stream without output begins anyway, or its client gives up
_BROKEN = ("ProviderUnreachable", "ProviderFailed", "ProviderSilent")


class Recipient(Protocol):
    """The agent's program that waits for the reply."""

    @property
    def disconnected(self) -> bool: ...

    def begin_stream(self, headers: dict[str, str]) -> None: ...

    async def send(self, events: bytes, *, chunk: bytes) -> None:
        """`events` are those that `chunk`, just read from the provider, has completed."""


class Attempt:
    """Once it has run, the client gets `failure` if there is one, and otherwise `reply` or the rest of the stream."""

    def __init__(self, client: ProviderClient, vendor: Vendor, wire_format: WireFormat, client_body: Json) -> None:
        self._client, self._vendor, self._wire_format = client, vendor, wire_format
        self.route = client.route
        self.reader = wire_format.reader(client_body, vendor)
        self.has_fallback = False  # if so, a stream is withheld until it has output
        self.on_input_counted: Callable[[Usage], None] | None = None
        self.began = self.ended = time.monotonic()
        self._reads_stream = False
        self.streamed = False  # the client has had part of the reply, which cannot be taken back
        self.reply: Reply | None = None
        self.failure: HttpError | None = None
        self.error: str | None = None  # for the transcript; also set when the provider's own error is passed on
        self.charged_for: errors.ChargedFor = "nothing"  # applies only if the reply has no usage
        self.may_go_on = True  # the model may still be generating, although the attempt has ended

    @property
    def status(self) -> int:
        return self.failure.status if self.failure else self.reply.status if self.reply else 200

    @property
    def reason(self) -> str | None:
        """Our reason code for its error, if that has one."""
        if self.failure:
            return self.failure.reason
        if self.reply and self.reply.status >= 300:
            return self.reply.headers.get(wire.REASON_HEADER)
        return self._hidden_error().reason if self.reader.failure else None

    @property
    def is_provider_fault(self) -> bool:
        """Whether another provider, or a later try, might do better."""
        if self.error is None:
            return False
        if self.reply and self.reply.status >= 300:
            return errors.is_provider_fault(self._vendor, self.reply.status, self.reply.data)
        if self.reader.failure:
            return errors.is_provider_fault(self._vendor, 200, self._error_json())
        return self.reason in _BROKEN

    async def run(self, body: Json, query: str, recipient: Recipient | None, *, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._send(body, query, recipient)
        except (aiohttp.ClientError, TimeoutError, HttpError) as error:
            if isinstance(error, NEVER_SENT):
                self.charged_for = "nothing"
            failure = error if isinstance(error, HttpError) else self._client.to_http_error(error)
            self._set_failure(failure.with_traceback(None))  # a reference cycle would keep the body in memory
        finally:
            self.ended = time.monotonic()
        if self._reads_stream:
            self._judge_stream()
        self.may_go_on &= not self.reader.complete

    async def _send(self, body: Json, query: str, recipient: Recipient | None) -> None:
        client, data = self._client, encode(body)
        self.charged_for = "everything"  # from here on, unless the reply shows otherwise
        self.may_go_on = not body.get("stream")  # only a stream shows the provider that we have gone
        async with client.send(self._wire_format.path + query, data) as response:
            chunks = client.chunks(response)
            if response.status >= 300:
                self.may_go_on = True  # behind a proxy that gave up
                self.charged_for = errors.charged_for(self._vendor, response.status, b"")
                self._judge_error(await client.read(response, chunks))
                return
            first = await _first_content(chunks)
            expects_stream = body.get("stream") or response.content_type == "text/event-stream"
            if recipient and expects_stream and not first.startswith((b"{", b"[", b"<")):
                await self._stream(recipient, reply_headers(response), first, chunks)
            else:
                self.may_go_on |= bool(first)
                self._judge_reply(await client.read(response, chunks, first))

    async def _stream(
        self, recipient: Recipient, headers: dict[str, str], chunk: bytes, chunks: AsyncIterator[bytes]
    ) -> None:
        self._reads_stream, reader = True, self.reader
        received, events = bytearray(chunk), bytearray(self._feed(chunk))
        while self.has_fallback and not (reader.generated or reader.complete):
            if reader.failure or not chunk:
                return
            if len(received) > WITHHOLD_BYTES or time.monotonic() > self.began + WITHHOLD_SECONDS:
                break
            received += (chunk := await anext(chunks, b""))
            events += self._feed(chunk)
        recipient.begin_stream(headers)
        self.streamed = True
        await recipient.send(bytes(events), chunk=bytes(received))
        async for chunk in chunks:
            await recipient.send(self._feed(chunk), chunk=chunk)
        await recipient.send(self._feed(b""), chunk=b"")

    def _feed(self, chunk: bytes) -> bytes:
        """The events that are now whole. An empty chunk is the end of the stream."""
        events = self.reader.feed(chunk) if chunk else self.reader.close()
        if self.on_input_counted and self.reader.input_usage:
            self.on_input_counted(self.reader.input_usage)
            self.on_input_counted = None
        return self._redacted(events)

    def last_events(self) -> bytes:
        """The end of the stream, which the client gets only once the call is settled."""
        return self._redacted(self.reader.flush())

    def _redacted(self, events: bytes) -> bytes:
        """An error may quote the API key. Before the first output, any event could be an error in an unknown format."""
        return events if self.reader.generated and not self.reader.failure else self._client.redact(events)

    def _judge_error(self, reply: Reply) -> None:
        message = errors.error_message(reply.data)
        if errors.is_wrong_path(self.route, reply.status, message):
            raise HttpError(404, wire.ENDPOINT_NOT_FOUND, self._with_url(f"answered {reply.status}"))
        self.charged_for = errors.charged_for(self._vendor, reply.status, reply.data)
        if reason := errors.reason(self._vendor, reply.status, reply.data):
            reply.headers.update({wire.REASON_HEADER: reason, "X-Should-Retry": "false"})
        self.reply, self.error = reply, f"{reply.status}: {message}"

    def _judge_reply(self, reply: Reply) -> None:
        reader = self.reader
        reader.read_whole(reply.data)
        self._judge_charge()
        if reader.complete:
            self.reply = reply
        elif reader.failure is None:
            what = "a web page" if reply.data.startswith(b"<") else f"no {self._wire_format.name} reply"
            raise HttpError(502, "ProviderFailed", self._with_url(f"answered with {what}"))
        elif reader.generated:  # the output is paid for, so pass it on with the error
            self.reply, self.error = reply._replace(data=self._client.redact(reply.data)), self._error_text()
        else:
            raise self._hidden_error()

    def _judge_stream(self) -> None:
        """How the connection ended matters only if the content shows neither success nor failure."""
        reader = self.reader
        self._judge_charge()
        if reader.complete:
            self.failure = self.error = None
        elif reader.failure_is_visible and self.streamed:
            self.failure, self.error = None, self._error_text()
        elif reader.failure:
            self._set_failure(self._hidden_error())
        elif self.failure is None:
            self._set_failure(HttpError(502, "ProviderFailed", f"Provider {self.route.name} ended its stream early."))

    def _judge_charge(self) -> None:
        if self.reader.is_free:
            self.charged_for = errors.charged_for(self._vendor, 200, self._error_json())

    def _error_json(self) -> bytes:
        return canonical(self.reader.failure).encode()

    def _error_text(self) -> str:
        return self._client.redact((self.reader.error or "").encode()).decode()

    def _hidden_error(self) -> HttpError:
        """For an error inside a 200 response, which the client's SDK would not notice."""
        reason = errors.reason(self._vendor, 200, self._error_json())
        status = {wire.OUT_OF_CREDIT: 402, wire.CONTEXT_WINDOW_EXCEEDED: 400}.get(reason or "", 502)
        message = f"Provider {self.route.name} failed: {self._error_text()}"
        return HttpError(status, reason or "ProviderFailed", message)

    def _with_url(self, what: str) -> str:
        url = self.route.url + self._wire_format.path
        return f"Provider {self.route.name} {what} at {url}. {errors.url_advice(self.route)}"

    def _set_failure(self, failure: HttpError) -> None:
        self.failure, self.error = failure, str(failure)


async def _first_content(chunks: AsyncIterator[bytes]) -> bytes:
    """Some providers send blank lines while a call waits in their queue."""
    async for chunk in chunks:
        if content := chunk.lstrip():
            return content
    return b""
